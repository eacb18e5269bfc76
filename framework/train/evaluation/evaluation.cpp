#include "train/evaluation/evaluation.h"

#include <algorithm>
#include <format>
#include <utility>

#include "data/blame.h"
#include "data/loader.h"
#include "ops/autocast.h"
#include "tactus/core/log.h"
#include "tactus/train/metric_set.h"
#include "train/evaluation/benchmark_pass.h"
#include "train/evaluation/benchmark_rows.h"
#include "train/evaluation/evaluation_loss.h"
#include "train/evaluation/inference_scope.h"
#include "train/setup/batching.h"
#include "train/step/device_batch.h"
#include "train/step/model_errors.h"

namespace tactus::detail {
namespace {

// Also keeps the latest training batch, which callbacks may still look at.
class PassScope {
 public:
  explicit PassScope(StateData& data)
      : data_(data), inference_(data), batch_(std::move(data.pass.batch)) {}
  PassScope(const PassScope&) = delete;
  PassScope& operator=(const PassScope&) = delete;

  // NOLINTNEXTLINE(bugprone-exception-escape): as for InferenceScope
  ~PassScope() {
    data_.pass.batch = std::move(batch_);
    data_.pass.outputs.clear();
    data_.evaluations.end();
  }

  const InferenceScope& inference() const { return inference_; }

 private:
  StateData& data_;
  InferenceScope inference_;
  Batch batch_;
};

// Reads data once, in order.
class SinglePass {
 public:
  /// With `shared`, each process reads its share of each batch. `name` is for errors.
  SinglePass(const RunContext& run, std::optional<std::int64_t> microbatch_size,
             std::shared_ptr<const Dataset> data, const std::string& name, bool shared,
             const Loader::Prepare& prepare)
      : data_(data),
        purpose_(" of " + name),
        size_(data->size()),
        device_(run.data.device),
        loader_(
            sampler(run, microbatch_size, std::move(data),
                    shared ? run.data.mesh.data->placement() : Placement{}),
            [prepare, device = device_](Batch& batch) {
              prepare(batch);
              pin(batch, device);
            },
            run.setup.train.loader_threads) {}

  bool next(Batch& batch) {
    if (read_ == size_) return false;
    LoadedBatch loaded = loader_.batch_at({.now = {.batch = batches_++, .sample_in_epoch = read_}});
    read_ += loaded.samples;
    batch = std::move(loaded.batch);
    move_to_device(batch, device_);
    return true;
  }

  /// For errors in the latest batch.
  std::string occasion() const { return std::format("batch {}{}", batches_, purpose_); }
  const Dataset* data() const { return data_.get(); }

 private:
  Sampler sampler(const RunContext& run, std::optional<std::int64_t> microbatch_size,
                  std::shared_ptr<const Dataset> data, const Placement& place) const {
    BatchSize size = run.setup.train.batch_size;
    if (const auto each = microbatch_size;
        each && (size.in_tokens || *each < size.count / place.size)) {
      size = *each * place.size;
    }
    return {.data = std::move(data),
            .batch_size = size,
            .shuffle = false,
            .key = kEvaluationKey,
            .rank = place.rank,
            .processes = place.size,
            .purpose = purpose_};
  }

  std::shared_ptr<const Dataset> data_;
  std::string purpose_;
  std::int64_t size_;
  c10::Device device_;
  std::int64_t read_ = 0;
  std::int64_t batches_ = 0;
  Loader loader_;
};

void update_metrics(const RunContext& run, const SinglePass& reader) {
  const PassValues& pass = run.data.pass;
  for (const auto& [name, metric] : run.setup.metrics) {
    try {
      metric->update(pass.batch, pass.outputs);
    } catch (...) {
      throw_blaming(std::format("metric \"{}\"", name), reader.occasion(), "",
                    cause_with_keys(pass.batch, pass.outputs));
    }
  }
}

void set_turn(Batch& batch, const std::string& turn) {
  if (std::exchange(batch.turn, turn) == turn || !batch.host_copy) return;
  Batch on_host = *batch.host_copy;
  on_host.turn = turn;
  batch.host_copy = std::make_shared<Batch>(std::move(on_host));
}

// Once for each turn. The metrics see the last one's outputs, with those of the `earlier` ones.
void score_batch(RunContext& run, const SinglePass& reader, EvaluationLoss& loss,
                 const std::string& turn, TensorMap& earlier) {
  StateData& data = run.data;
  PassValues& pass = data.pass;
  Model& model = *data.model;
  const auto compute = [&](std::string_view function, const std::function<void()>& work) {
    try {
      const ops::AutocastScope autocast(data.device.type(), data.precision);
      work();
    } catch (...) {
      blame_model(data, function, reader.occasion(), reader.data());
    }
  };
  const auto needs_predictions = [](const auto& entry) {
    return entry.second->needs_predictions();
  };

  set_turn(pass.batch, turn);
  run.emit(Event::EVAL_BATCH_START);
  run.emit(Event::EVAL_BEFORE_FORWARD);
  compute("forward()", [&] { pass.outputs = model.forward(pass.batch); });
  run.emit(Event::EVAL_AFTER_FORWARD);
  const std::vector<double> weights = model.loss_weights(pass.batch.on_host());
  compute("loss()", [&] {
    loss.add(turn, weights, model.loss(pass.batch, pass.outputs));
    if (std::ranges::any_of(run.setup.metrics, needs_predictions)) {
      pass.outputs.merge(model.predictions(pass.batch, pass.outputs));
    }
  });
  pass.outputs.merge(earlier);
  if (turn == loss.turns().back()) {
    update_metrics(run, reader);
  } else {
    earlier = pass.outputs;
  }
  run.emit(Event::EVAL_BATCH_END);
}

void merge_over_processes(Metric& metric, ProcessGroup& group) {
  if (group.size() == 1) return;
  const auto partials = group.gather_numbers(metric.partial().value_or(std::vector<double>()));
  metric.reset();
  for (const std::vector<double>& partial : partials) metric.merge(partial);
}

void add_report(MetricReport report, const StateData& data, Evaluation& result) {
  for (const auto& [name, value] : report.values) {
    if (name == "loss" || data.evaluations.is_from_set(name)) result.metrics[name] = value;
  }
  result.tables.merge(report.tables);
  if (!data.group->is_first()) return;
  for (const std::string& warning : report.warnings) {
    log::warning("in \"{}\" at batch {}, {}", data.evaluations.running(), result.batch, warning);
  }
}

}  // namespace

std::optional<Evaluation> Inference::run_metrics(const Evaluator& evaluator,
                                                 const std::function<bool()>& abandon) {
  StateData& data = run_.data;
  ProcessGroup& group = *data.mesh.data;
  SinglePass pass(run_, microbatching_.size(), evaluator.data,
                  std::format("evaluator \"{}\"", evaluator.name), /*shared=*/true,
                  [&](Batch& batch) { prepare_batch(*data.model, batch, evaluator.data.get()); });
  for (const auto& [name, metric] : run_.setup.metrics) (*metric).reset();
  EvaluationLoss loss(*data.optimizer, data.device);
  double scored = 0;

  run_.emit(Event::EVAL_START);
  while (pass.next(data.pass.batch)) {
    if (abandon()) return {};
    scored += static_cast<double>(data.pass.batch.samples());
    TensorMap earlier;
    for (const std::string& turn : loss.turns()) {
      if (data.pass.batch.samples() > 0) score_batch(run_, pass, loss, turn, earlier);
      data.parallelism().end_pass();
    }
  }

  Evaluation result{data.clock.now().batch,
                    static_cast<std::int64_t>(group.sum_numbers({scored}).at(0)),
                    loss.report(data.model->loss_names(), group)};
  for (const auto& [name, metric] : run_.setup.metrics) {
    merge_over_processes(*metric, group);
    if (const auto* const set = dynamic_cast<const MetricSet*>(metric.get())) {
      add_report(set->report(), data, result);
    } else {
      result.metrics[name] = metric->value();
    }
  }
  return result;
}

bool Inference::run_evaluator(const Evaluator& evaluator, const std::function<bool()>& abandon) {
  EvaluationResults& evaluations = run_.data.evaluations;
  evaluations.begin(evaluator.name);
  std::optional<Evaluation> result = benchmark_of(evaluator) != nullptr
                                         ? run_benchmark(run_, evaluator, abandon)
                                         : run_metrics(evaluator, abandon);
  if (!result) return false;
  evaluations.record(std::move(*result));
  run_.emit(Event::EVAL_END);
  evaluations.end();
  return true;
}

bool Inference::evaluate(const std::vector<const Evaluator*>& evaluators,
                         const std::function<bool()>& abandon) {
  const PassScope scope(run_.data);
  run_.emit(Event::EVAL_BEFORE_ALL);
  bool completed = false;
  std::exception_ptr failure;
  try {
    completed = std::ranges::all_of(
        evaluators, [&](const Evaluator* evaluator) { return run_evaluator(*evaluator, abandon); });
  } catch (const BatchAbandoned&) {
    failure = std::current_exception();
  }
  // Also when abandoned, so that an algorithm can undo what it did at EVAL_BEFORE_ALL.
  run_.emit(Event::EVAL_AFTER_ALL);
  if (failure) std::rethrow_exception(failure);
  return completed;
}

std::vector<const Evaluator*> Inference::due_at(Event event) const {
  const StateData& data = run_.data;
  const auto& results = data.evaluations.latest();
  std::vector<const Evaluator*> due;
  for (const Evaluator& evaluator : run_.setup.evaluators) {
    const Interval& interval =
        evaluator.interval ? *evaluator.interval : run_.setup.train.eval_interval;
    const auto latest = results.find(evaluator.name);
    const bool done = latest != results.end() && latest->second.batch == data.clock.now().batch;
    if (interval(run_.state, event) && !done) due.push_back(&evaluator);
  }
  return due;
}

std::map<std::string, Evaluation> Inference::evaluate_standalone(
    const std::function<bool()>& abandon) {
  if (run_.setup.evaluators.empty()) throw InputError("there is no data to evaluate on");
  std::vector<const Evaluator*> all;
  all.reserve(run_.setup.evaluators.size());
  for (const Evaluator& evaluator : run_.setup.evaluators) all.push_back(&evaluator);
  // Training goes by its own evaluations, to know which are still due and which was best.
  auto of_training = run_.data.evaluations.replace({});
  run_.emit(Event::EVAL_STANDALONE_START);
  evaluate(all, abandon);
  run_.emit(Event::EVAL_STANDALONE_END);
  return run_.data.evaluations.replace(std::move(of_training));
}

void Inference::predict(std::shared_ptr<const Dataset> data,
                        const Trainer::PredictionHandler& handle) {
  const PassScope scope(run_.data);
  run_.data.seed_inference();
  Batch& batch = run_.data.pass.batch;
  SinglePass pass(run_, microbatching_.size(), std::move(data), "the prediction", /*shared=*/false,
                  [](Batch&) {});

  run_.emit(Event::PREDICT_START);
  while (pass.next(batch)) {
    run_.emit(Event::PREDICT_BATCH_START);
    run_.emit(Event::PREDICT_BEFORE_FORWARD);
    try {
      run_.data.pass.outputs = scope.inference().predictions(batch);
    } catch (const InputError&) {
      throw;
    } catch (...) {
      blame_model(run_.data, "predictions()", pass.occasion(), pass.data());
    }
    run_.emit(Event::PREDICT_AFTER_FORWARD);
    handle(batch.on_host(), on_cpu(run_.data.pass.outputs));
    run_.emit(Event::PREDICT_BATCH_END);
  }
  run_.emit(Event::PREDICT_END);
}

}  // namespace tactus::detail
