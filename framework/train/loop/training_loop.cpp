#include "train/loop/training_loop.h"

#include <c10/util/ScopeExit.h>

#include <array>
#include <exception>
#include <format>
#include <utility>

#include "tactus/core/log.h"
#include "tactus/train/remote_logger.h"
#include "train/engine/out_of_memory.h"

namespace tactus::detail {
namespace {

constexpr std::array<std::pair<Event, Event>, 3> kClosingEvents = {
    {{Event::BATCH_END, Event::BATCH_CHECKPOINT},
     {Event::EPOCH_END, Event::EPOCH_CHECKPOINT},
     {Event::ITERATION_END, Event::ITERATION_CHECKPOINT}}};

std::string resume_hint(const RunContext& run) {
  const StateData& data = run.data;
  const Progress& progress = data.clock.progress();
  if (progress.reached_max_duration()) return "A longer train.max_duration extends it.";
  const std::string& stopper = data.requests.stopped_by();
  return std::format(
      "{} stopped it; {} to go on.",
      stopper.empty() ? "A callback in another process" : '"' + stopper + '"',
      run.setup.recipe.text.empty() ? "call Trainer::reopen()" : "change or remove that");
}

void warn_of_finished_run(const RunContext& run) {
  log::warning(
      "nothing was trained: the run has already finished, at batch {}, and any results are those "
      "of that run. To start anew, use {}. {}",
      run.data.clock.now().batch, another_place_for(run.setup.run), resume_hint(run));
}

void let_loggers_catch_up(const RunContext& run) {
  for (Component* const component : run.engine.components()) {
    if (auto* const logger = dynamic_cast<RemoteLogger*>(component)) {
      with_error_context(*logger, "catch_up", [&] { logger->catch_up(run.state); });
    }
  }
}

// The reading of the clock once `duration` has passed.
Time mark_after(const Progress& progress, Time duration) {
  const Time span = progress.resolve(duration);
  if (span.unit() == TimeUnit::Iteration && !progress.epochs_per_iteration) {
    throw InputError("a time in iter needs train.iteration_length");
  }
  const std::int64_t now = progress.after.get(span.unit()).count();
  return {now + std::min(span.count(), INT64_MAX - now), span.unit()};
}

}  // namespace

TrainingLoop::TrainingLoop(RunContext& run, Stepper& stepper, Inference& inference,
                           RunStorage& storage)
    : run_(run),
      stepper_(stepper),
      inference_(inference),
      data_(run.data),
      clock_(run.data.clock),
      checkpointer_(storage),
      feed_(run),
      saved_batch_(clock_.now().batch) {}

bool TrainingLoop::fit(std::optional<Time> duration) {
  if (has_begun_) checkpointer_.watch_signals(run_.setup.handle_signals);
  const auto give_back = c10::make_scope_exit([this] { checkpointer_.watch_signals(false); });
  if (data_.is_finished()) {
    checkpointer_.wait_for_saves();
    warn_of_finished_run(run_);
    let_loggers_catch_up(run_);
    return true;
  }
  const Time until = duration ? mark_after(clock_.progress(), *duration) : Time::forever();
  if (!data_.model->is_training()) data_.model->train();
  // Each also sets its children, which come later and correct that.
  for (const auto& [module, was_training] : std::exchange(modes_, {})) {
    if (module->is_training() != was_training) module->train(was_training);
  }
  if (!std::exchange(has_begun_, true)) begin();
  checkpointer_.synchronize_requests();
  run_.stopwatch.start();
  const bool is_over = train_until(until);
  run_.engine.records().flush();
  if (is_over) end();
  for (const auto& module : data_.model->modules(/*include_self=*/false)) {
    modes_.emplace_back(module, module->is_training());
  }
  return is_over;
}

void TrainingLoop::begin() {
  run_.emit(Event::FIT_START);
  stepper_.begin_fit();
  checkpointer_.synchronize_requests();
  evaluate_first();
}

bool TrainingLoop::train_until(Time until) {
  close_spans();  // those that the checkpoint was taken in the middle of
  while (!data_.is_over()) {
    if (checkpointer_.take_agreed_pause()) {
      save();
      return false;
    }
    if (clock_.now().get(until.unit()) >= until) return false;
    open_spans();
    train_batch();
    close_spans();
    if (until.unit() == TimeUnit::Token && clock_.now().token == 0 && !data_.is_over()) {
      throw InputError("the duration is in tokens, but the training data has none");
    }
  }
  return true;
}

void TrainingLoop::end() {
  note_ending(Event::FIT_END);
  evaluate_if_due(Event::FIT_END);
  clock_.move_past(Event::FIT_END);
  checkpointer_.offer_save();
  checkpointer_.wait_for_saves();
  run_.emit(Event::FIT_END);
}

void TrainingLoop::save() {
  if (!has_unsaved_steps()) return;
  checkpointer_.save_now();
  saved_batch_ = clock_.now().batch;
}

// It stands alone, so that savers and stoppers decide as they would without it.
void TrainingLoop::evaluate_first() {
  const TrainerSetup& setup = run_.setup;
  if (!setup.train.eval_first || setup.evaluators.empty() || checkpointer_.has_resumed()) return;
  try {
    inference_.evaluate_standalone([this] { return checkpointer_.asked_to_end(); });
  } catch (const BatchAbandoned&) {
    save_and_rethrow();
  }
  checkpointer_.end_unsaved_if_asked();
}

void TrainingLoop::open_spans() {
  if (clock_.now().batch_in_epoch > 0 || clock_.awaits_batch()) return;
  if (clock_.now().epoch_in_iteration == 0) run_.emit(Event::ITERATION_START);
  run_.emit(Event::EPOCH_START);
}

// A run that is saved while it waits for a batch does not repeat the events before that.
std::optional<LoadedBatch> TrainingLoop::load_batch() {
  if (!clock_.awaits_batch()) run_.emit(Event::BEFORE_DATALOADER);
  clock_.set_awaits_batch(false);
  try {
    return feed_.next();
  } catch (const BatchAbandoned&) {
    clock_.set_awaits_batch(true);
    save_and_rethrow();
  }
}

// A signal comes before the error, which it may well have caused.
void TrainingLoop::save_and_rethrow() {
  run_.engine.records().flush();
  save();
  checkpointer_.end_unsaved_if_asked();
  throw;
}

void TrainingLoop::train_batch() {
  std::optional<LoadedBatch> loaded = load_batch();
  if (!loaded) return;  // the source has ended, and with it the run
  // The samples count as loaded, whatever algorithms make of them: they are the place in the
  // data.
  auto& [batch, samples, planned_tokens, completes_epoch] = *loaded;
  data_.pass.batch = std::move(batch);
  run_.emit(Event::AFTER_DATALOADER);
  clock_.plan_batch(samples,
                    data_.mesh.data->size() == 1 ? data_.pass.batch.tokens() : planned_tokens,
                    completes_epoch);

  stepper_.choose_rate();
  run_.emit(Event::BATCH_START);
  const auto [action, tokens] = take_step();
  data_.model->taps() = {};
  if (action == StepAction::RollBack) {
    checkpointer_.roll_back();
    return;
  }
  if (is_alone()) run_.stopwatch.agree(run_.stopwatch.read());
  clock_.count_batch(samples, tokens, run_.stopwatch.lap(), completes_epoch);
}

// The passes mend a lack of memory themselves. An error ends the run without a save, so an update
// that was cut short reaches no checkpoint.
StepResult TrainingLoop::take_step() {
  const auto explained = [this] {
    return Error(std::format(
        "out of memory in batch {}, outside its forward and backward passes, so smaller "
        "microbatches cannot help; nothing of that step is saved. See what `tactus check` suggests "
        "({})",
        clock_.now().batch + 1, message_of()));
  };
  try {
    return stepper_.step([this] { return checkpointer_.can_roll_back(); });
  } catch (const c10::OutOfMemoryError&) {
    std::throw_with_nested(explained());
  } catch (const ComponentOutOfMemory&) {
    std::throw_with_nested(explained());
  }
}

// Emits the *_END and *_CHECKPOINT events that the latest batch has not had yet.
void TrainingLoop::close_spans() {
  for (const auto& [end, checkpoint] : kClosingEvents) {
    if (!clock_.progress().emits(end)) return;
    if (clock_.position() < end) {
      clock_.count_span(end);
      emit_closing(end);
    }
    if (clock_.position() < checkpoint) {
      evaluate_if_due(end);
      emit_closing(checkpoint);
      checkpointer_.offer_save();
    }
  }
}

// A batch's own events go by what has been agreed, so that a step needs only the one message that
// follows them. A stop that is asked for during a step thus still ends training after it.
void TrainingLoop::note_ending(Event next) {
  const bool is_of_batch = next == Event::BATCH_END || next == Event::BATCH_CHECKPOINT;
  if (is_alone() || !is_of_batch) checkpointer_.synchronize_requests();
  const bool is_over =
      checkpointer_.has_agreed_to_stop() || clock_.progress().reached_max_duration();
  if (is_over) clock_.note_ending(next);
}

void TrainingLoop::emit_closing(Event event) {
  note_ending(event);
  run_.emit(event);
  clock_.move_past(event);
}

void TrainingLoop::evaluate_if_due(Event event) {
  const std::vector<const Evaluator*> due = inference_.due_at(event);
  if (due.empty()) return;

  // First, so that the step's own time does not pass for the evaluation's.
  run_.engine.records().flush();
  const std::chrono::nanoseconds start = run_.setup.clock();
  try {
    if (!inference_.evaluate(due, [this] { return checkpointer_.asked_to_end(); })) {
      checkpointer_.offer_save();
    }
  } catch (const BatchAbandoned&) {
    save_and_rethrow();
  }
  checkpointer_.synchronize_requests();
  run_.stopwatch.leave_out(run_.setup.clock() - start);
}

}  // namespace tactus::detail
