#include "train/evaluation/evaluation.h"

#include <algorithm>
#include <utility>

#include "data/loader.h"
#include "ops/autocast.h"
#include "tactus/core/log.h"
#include "tactus/train/metric_set.h"
#include "train/evaluation/inference_scope.h"
#include "train/setup/batching.h"
#include "train/step/device_batch.h"
#include "train/step/loss_total.h"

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
  /// With `shared`, each process reads its share of each batch.
  SinglePass(const RunContext& run, std::optional<std::int64_t> microbatch_size,
             std::shared_ptr<const Dataset> data, bool shared, const Loader::Prepare& prepare)
      : size_(data->size()),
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
    LoadedBatch loaded = loader_.batch_at({.now = {.sample_in_epoch = read_}});
    read_ += loaded.samples;
    batch = std::move(loaded.batch);
    move_to_device(batch, device_);
    return true;
  }

 private:
  static Sampler sampler(const RunContext& run, std::optional<std::int64_t> microbatch_size,
                         std::shared_ptr<const Dataset> data, const Placement& place) {
    BatchSize size = run.setup.train.batch_size;
    if (const auto each = microbatch_size;
        each && (size.in_tokens || *each < size.count / place.size)) {
      size = *each * place.size;
    }
    return {std::move(data), size, /*shuffle=*/false, kEvaluationKey, place.rank, place.size};
  }

  std::int64_t size_;
  c10::Device device_;
  std::int64_t read_ = 0;
  Loader loader_;
};

void score_batch(RunContext& run, LossTotal& loss) {
  StateData& data = run.data;
  PassValues& pass = data.pass;
  Model& model = *data.model;
  const auto compute = [&](const std::function<void()>& work) {
    const ops::AutocastScope autocast(data.device.type(), data.precision);
    work();
  };
  const auto needs_predictions = [](const auto& entry) {
    return entry.second->needs_predictions();
  };

  run.emit(Event::EVAL_BATCH_START);
  run.emit(Event::EVAL_BEFORE_FORWARD);
  compute([&] { pass.outputs = model.forward(pass.batch); });
  run.emit(Event::EVAL_AFTER_FORWARD);
  loss.add_weights(model.loss_weights(pass.batch.on_host()));
  compute([&] {
    loss.add_sums(model.loss(pass.batch, pass.outputs));
    if (std::ranges::any_of(run.setup.metrics, needs_predictions)) {
      pass.outputs.merge(model.predictions(pass.batch, pass.outputs));
    }
  });
  for (const auto& [name, metric] : run.setup.metrics) metric->update(pass.batch, pass.outputs);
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

bool Inference::run_evaluator(const Evaluator& evaluator, const std::function<bool()>& abandon) {
  StateData& data = run_.data;
  ProcessGroup& group = *data.mesh.data;
  SinglePass pass(run_, microbatching_.size(), evaluator.data, /*shared=*/true,
                  [&](Batch& batch) { data.model->prepare(batch); });
  for (const auto& [name, metric] : run_.setup.metrics) (*metric).reset();
  LossTotal loss(data.device);
  double scored = 0;

  data.evaluations.begin(evaluator.name);
  run_.emit(Event::EVAL_START);
  while (pass.next(data.pass.batch)) {
    if (abandon()) return false;
    scored += static_cast<double>(data.pass.batch.samples());
    if (data.pass.batch.samples() > 0) score_batch(run_, loss);
    data.parallelism().end_pass();
  }

  loss.combine_weights(group);
  loss.combine_sums(group);
  Evaluation result{data.clock.now().batch,
                    static_cast<std::int64_t>(group.sum_numbers({scored}).at(0)),
                    {{"loss", loss.mean().item<double>()}}};
  const std::vector<std::string> terms = data.model->loss_names();
  for (std::size_t i = 0; i < terms.size(); ++i) {
    result.metrics[terms[i]] = loss.mean_of(i).item<double>();
  }
  for (const auto& [name, metric] : run_.setup.metrics) {
    merge_over_processes(*metric, group);
    if (const auto* const set = dynamic_cast<const MetricSet*>(metric.get())) {
      add_report(set->report(), data, result);
    } else {
      result.metrics[name] = metric->value();
    }
  }
  data.evaluations.record(std::move(result));
  run_.emit(Event::EVAL_END);
  data.evaluations.end();
  return true;
}

bool Inference::evaluate(const std::vector<const Evaluator*>& evaluators,
                         const std::function<bool()>& abandon) {
  const PassScope scope(run_.data);
  run_.emit(Event::EVAL_BEFORE_ALL);
  const bool completed = std::ranges::all_of(
      evaluators, [&](const Evaluator* evaluator) { return run_evaluator(*evaluator, abandon); });
  // Also when abandoned, so that an algorithm can undo what it did at EVAL_BEFORE_ALL.
  run_.emit(Event::EVAL_AFTER_ALL);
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
  Batch& batch = run_.data.pass.batch;
  SinglePass pass(run_, microbatching_.size(), std::move(data), /*shared=*/false, [](Batch&) {});

  run_.emit(Event::PREDICT_START);
  while (pass.next(batch)) {
    run_.emit(Event::PREDICT_BATCH_START);
    run_.emit(Event::PREDICT_BEFORE_FORWARD);
    run_.data.pass.outputs = scope.inference().predictions(batch);
    run_.emit(Event::PREDICT_AFTER_FORWARD);
    handle(batch.on_host(), on_cpu(run_.data.pass.outputs));
    run_.emit(Event::PREDICT_BATCH_END);
  }
  run_.emit(Event::PREDICT_END);
}

}  // namespace tactus::detail
