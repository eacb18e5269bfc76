#include "tactus/train/evaluation.h"

#include <algorithm>
#include <utility>

#include "tactus/data/loader.h"
#include "tactus/train/inference_scope.h"
#include "tactus/train/loss_total.h"

namespace tactus::detail {
namespace {

// Also keeps the latest training batch, which callbacks may still look at.
class PassScope {
 public:
  explicit PassScope(StateData& data)
      : data_(data), inference_(data), batch_(std::move(data.batch)) {}
  PassScope(const PassScope&) = delete;
  PassScope& operator=(const PassScope&) = delete;

  // NOLINTNEXTLINE(bugprone-exception-escape): as for InferenceScope
  ~PassScope() {
    data_.batch = std::move(batch_);
    data_.outputs.clear();
    data_.evaluator.clear();
  }

 private:
  StateData& data_;
  InferenceScope inference_;
  Batch batch_;
};

// Reads data once, in order. Its randomness is the same for every seed and every evaluation, so
// that held-out losses can be compared.
class SinglePass {
 public:
  SinglePass(const TrainOptions& options, std::shared_ptr<const Dataset> data,
             Loader::Prepare prepare)
      : size_(data->size()),
        loader_({std::move(data), batch_size(options), /*shuffle=*/false, RandomKey(0)[0]},
                std::move(prepare), options.loader_threads) {}

  bool next(Batch& batch) {
    if (read_ == size_) return false;
    batch = loader_.batch_at({.now = {.sample_in_epoch = read_}}).batch;
    read_ += batch.samples();
    return true;
  }

  std::int64_t samples_read() const { return read_; }

 private:
  static BatchSize batch_size(const TrainOptions& options) {
    const std::optional<std::int64_t> limit = options.microbatch_size.samples;
    const bool limited =
        limit && (options.batch_size.in_tokens || *limit < options.batch_size.count);
    return limited ? *limit : options.batch_size;
  }

  std::int64_t size_;
  std::int64_t read_ = 0;
  Loader loader_;
};

void update_metrics(const Metrics& metrics, StateData& data) {
  const auto needs_predictions = [](const auto& entry) {
    return entry.second->needs_predictions();
  };
  if (std::ranges::any_of(metrics, needs_predictions)) {
    data.outputs.merge(data.model->predictions(data.batch, data.outputs));
  }
  for (const auto& [name, metric] : metrics) metric->update(data.batch, data.outputs);
}

bool run_evaluator(Run& run, const Evaluator& evaluator, const std::function<bool()>& abandon) {
  StateData& data = run.data;
  Model& model = *data.model;
  SinglePass pass(run.setup.train, evaluator.data, [&](Batch& batch) { model.prepare(batch); });
  const Metrics& metrics = run.setup.metrics;
  for (const auto& [name, metric] : metrics) metric->reset();
  LossTotal loss;

  data.evaluator = evaluator.name;
  run.emit(Event::EVAL_START);
  while (pass.next(data.batch)) {
    if (abandon()) return false;
    run.emit(Event::EVAL_BATCH_START);
    run.emit(Event::EVAL_BEFORE_FORWARD);
    data.outputs = model.forward(data.batch);
    run.emit(Event::EVAL_AFTER_FORWARD);
    loss.add_weights(model.loss_weights(data.batch));
    loss.add_sums(model.loss(data.batch, data.outputs));
    update_metrics(metrics, data);
    run.emit(Event::EVAL_BATCH_END);
  }

  Evaluation result{data.progress.now.batch, pass.samples_read(), {{"loss", loss.mean()}}};
  for (const auto& [name, metric] : metrics) result.metrics[name] = metric->value();
  data.evaluations[evaluator.name] = std::move(result);
  run.emit(Event::EVAL_END);
  data.evaluator.clear();
  return true;
}

}  // namespace

bool evaluate(Run& run, const std::vector<const Evaluator*>& evaluators,
              const std::function<bool()>& abandon) {
  const PassScope scope(run.data);
  run.emit(Event::EVAL_BEFORE_ALL);
  const bool completed = std::ranges::all_of(evaluators, [&](const Evaluator* evaluator) {
    return run_evaluator(run, *evaluator, abandon);
  });
  // Also when abandoned, so that an algorithm can undo what it did at EVAL_BEFORE_ALL.
  run.emit(Event::EVAL_AFTER_ALL);
  return completed;
}

void predict(Run& run, std::shared_ptr<const Dataset> data,
             const Trainer::PredictionHandler& handle) {
  const PassScope scope(run.data);
  Model& model = *run.data.model;
  Batch& batch = run.data.batch;
  SinglePass pass(run.setup.train, std::move(data), [](Batch&) {});

  run.emit(Event::PREDICT_START);
  while (pass.next(batch)) {
    run.emit(Event::PREDICT_BATCH_START);
    run.emit(Event::PREDICT_BEFORE_FORWARD);
    run.data.outputs = model.predictions(batch, model.forward(batch));
    run.emit(Event::PREDICT_AFTER_FORWARD);
    handle(batch, run.data.outputs);
    run.emit(Event::PREDICT_BATCH_END);
  }
  run.emit(Event::PREDICT_END);
}

}  // namespace tactus::detail
