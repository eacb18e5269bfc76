#include "tactus/train/training_loop.h"

#include <array>
#include <limits>
#include <utility>

#include "tactus/core/log.h"
#include "tactus/data/loader.h"
#include "tactus/train/evaluation.h"
#include "tactus/train/gradient_pass.h"
#include "tactus/train/run_keeper.h"

namespace tactus::detail {
namespace {

constexpr std::array<std::pair<Event, Event>, 3> kClosingEvents = {
    {{Event::BATCH_END, Event::BATCH_CHECKPOINT},
     {Event::EPOCH_END, Event::EPOCH_CHECKPOINT},
     {Event::ITERATION_END, Event::ITERATION_CHECKPOINT}}};

class TrainingLoop {
 public:
  TrainingLoop(Run& run, RunKeeper& keeper)
      : run_(run),
        data_(run.data),
        progress_(run.data.progress),
        keeper_(keeper),
        loader_(
            training_sampler(run.setup), [&run](Batch& batch) { run.data.model->prepare(batch); },
            run.setup.train.loader_threads,
            [&run](const Progress& at, BatchShape& shape) { shape_batch(run.setup, at, shape); }) {}

  void fit() {
    run_.emit(Event::FIT_START);
    last_tick_ = run_.setup.clock();
    close_spans();  // those that the checkpoint was taken in the middle of
    while (!data_.is_over()) {
      open_spans();
      train_batch();
      close_spans();
    }
    note_ending(Event::FIT_END);
    evaluate_if_due(Event::FIT_END);
    data_.position = Event::FIT_END;
    keeper_.offer_save();
    keeper_.wait_for_saves();
    run_.emit(Event::FIT_END);
  }

 private:
  void open_spans() {
    if (progress_.now.batch_in_epoch > 0) return;
    if (progress_.now.epoch_in_iteration == 0) run_.emit(Event::ITERATION_START);
    run_.emit(Event::EPOCH_START);
  }

  void train_batch() {
    run_.emit(Event::BEFORE_DATALOADER);
    auto [batch, completes_epoch] = loader_.batch_at(progress_);
    // As loaded, whatever algorithms make of the batch: the count is also the place in the data.
    const std::int64_t samples = batch.samples();
    data_.batch = std::move(batch);
    run_.emit(Event::AFTER_DATALOADER);
    plan_step(samples, completes_epoch);

    const double lr_factor = run_.lr_factor();
    data_.learning_rate = data_.optimizer->learning_rate() * lr_factor;
    run_.emit(Event::BATCH_START);
    const Verdict verdict = compute_gradients();
    data_.model->taps() = {};
    switch (verdict) {
      case Verdict::Apply:
        data_.optimizer->step(lr_factor, data_.gradients.pending_scale());
        break;
      case Verdict::Skip:
        ++data_.skipped_steps;
        break;
      case Verdict::RollBack:
        keeper_.roll_back();
        return;
    }
    const std::chrono::nanoseconds tick = run_.setup.clock();
    progress_.advance(samples, data_.batch.tokens(), tick - std::exchange(last_tick_, tick),
                      completes_epoch);
    data_.position = Event::AFTER_TRAIN_BATCH;
  }

  void plan_step(std::int64_t samples, bool completes_epoch) {
    Progress& planned = data_.planned_progress = progress_;
    planned.advance(samples, data_.batch.tokens(), {}, completes_epoch);
    if (planned.reached_max_duration()) planned.ending_since = Event::BATCH_END;
  }

  // Emits the *_END and *_CHECKPOINT events that the latest batch has not had yet.
  void close_spans() {
    for (const auto& [end, checkpoint] : kClosingEvents) {
      if (!progress_.emits(end)) return;
      if (data_.position < end) {
        if (end == Event::EPOCH_END) progress_.now = progress_.now.after_epoch();
        if (end == Event::ITERATION_END) progress_.now = progress_.now.after_iteration();
        emit_closing(end);
      }
      if (data_.position < checkpoint) {
        evaluate_if_due(end);
        emit_closing(checkpoint);
        keeper_.offer_save();
      }
    }
  }

  Verdict compute_gradients() {
    const std::int64_t number = progress_.now.batch + 1;
    data_.gradients.clear();
    data_.loss = std::numeric_limits<double>::quiet_NaN();
    if (run_.recovery.leaves_out(number)) return Verdict::Skip;

    for (const auto& module : data_.held_in_eval_mode) module->eval();
    // A forward pass changes buffers, such as running means, before it is known to be bad.
    const TensorMap buffers = data_.model->unique_buffers();
    const TensorMap buffers_before = detached_copy(buffers);
    run_.emit(Event::BEFORE_TRAIN_BATCH);
    const LossTotal loss = accumulate_gradients(run_);
    data_.loss = loss.mean();
    run_.emit(Event::AFTER_TRAIN_BATCH);

    if (!loss.has_weight()) {
      log::debug("batch {} has nothing to learn from; skipping the step", number);
      return Verdict::Skip;
    }
    const Verdict verdict = judge({number, data_.loss, data_.gradients.norm()}, run_.setup.recovery,
                                  run_.recovery, [this] { return keeper_.can_roll_back(); });
    if (verdict != Verdict::Apply) copy_weights(buffers, buffers_before);
    return verdict;
  }

  void note_ending(Event next) {
    if (!progress_.ending_since && data_.is_over()) progress_.ending_since = next;
  }

  void emit_closing(Event event) {
    note_ending(event);
    run_.emit(event);
    data_.position = event;
  }

  void evaluate_if_due(Event event) {
    std::vector<const Evaluator*> due;
    for (const Evaluator& evaluator : run_.setup.evaluators) {
      const Interval& interval =
          evaluator.interval ? *evaluator.interval : run_.setup.train.eval_interval;
      const auto latest = data_.evaluations.find(evaluator.name);
      const bool done =
          latest != data_.evaluations.end() && latest->second.batch == progress_.now.batch;
      if (interval(run_.state, event) && !done) due.push_back(&evaluator);
    }
    if (due.empty()) return;

    const std::chrono::nanoseconds start = run_.setup.clock();
    if (!evaluate(run_, due, [this] { return keeper_.asked_to_end(); })) keeper_.offer_save();
    last_tick_ += run_.setup.clock() - start;
  }

  Run& run_;
  StateData& data_;
  Progress& progress_;
  RunKeeper& keeper_;
  Loader loader_;
  std::chrono::nanoseconds last_tick_{};
};

}  // namespace

void train(Run& run) {
  RunKeeper keeper(run);
  if (run.data.is_finished()) {
    keeper.wait_for_saves();
    log::info("The run has already finished, at batch {}. {}", run.data.progress.now.batch,
              run.data.progress.reached_max_duration()
                  ? "A longer train.max_duration extends it."
                  : std::format("\"{}\" stopped it; change or remove that to go on.",
                                run.data.stopped_by));
    return;
  }
  if (!run.data.model->is_training()) run.data.model->train();
  TrainingLoop(run, keeper).fit();
}

}  // namespace tactus::detail
