#include "tactus/train/evaluation.h"

#include <algorithm>
#include <utility>

#include "tactus/data/loader.h"
#include "tactus/train/eval_mode_guard.h"
#include "tactus/train/generator.h"
#include "tactus/train/loss_total.h"

namespace tactus::detail {
namespace {

// Everything that using the model must not change for training.
class InferenceScope {
 public:
  explicit InferenceScope(StateData& data)
      : data_(data), eval_mode_(*data.model), batch_(std::move(data.batch)) {}
  InferenceScope(const InferenceScope&) = delete;
  InferenceScope& operator=(const InferenceScope&) = delete;

  // NOLINTNEXTLINE(bugprone-exception-escape): the generator accepts the state that it gave
  ~InferenceScope() {
    set_generator_state(generator_);
    data_.batch = std::move(batch_);
    data_.outputs.clear();
    data_.evaluator.clear();
  }

 private:
  StateData& data_;
  EvalModeGuard eval_mode_;
  at::NoGradGuard no_gradients_;
  at::Tensor generator_ = generator_state();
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
    batch = loader_.batch_at({.sample = read_}).batch;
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

bool run_evaluator(Run& run, const Evaluator& evaluator, const std::function<bool()>& abandon) {
  StateData& data = run.data;
  Model& model = *data.model;
  SinglePass pass(run.setup.train, evaluator.data, [&](Batch& batch) { model.prepare(batch); });
  const std::vector<std::unique_ptr<Metric>> metrics = model.metrics();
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
    for (const auto& metric : metrics) metric->update(data.batch, data.outputs);
    run.emit(Event::EVAL_BATCH_END);
  }

  Evaluation result{data.progress.now.batch, pass.samples_read(), {{"loss", loss.mean()}}};
  for (const auto& metric : metrics) result.metrics[metric->name()] = metric->value();
  data.evaluations[evaluator.name] = std::move(result);
  run.emit(Event::EVAL_END);
  data.evaluator.clear();
  return true;
}

}  // namespace

bool evaluate(Run& run, const std::vector<const Evaluator*>& evaluators,
              const std::function<bool()>& abandon) {
  const InferenceScope scope(run.data);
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
  const InferenceScope scope(run.data);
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
