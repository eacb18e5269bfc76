#pragma once

#include "tactus/core/event.h"
#include "tactus/train/component.h"
#include "tactus/train/state.h"

namespace tactus {

/// What Callback::checkpoint_written() is told.
struct WrittenCheckpoint {
  std::filesystem::path path;
  /// The clock that it holds. Training has gone on while it was written.
  Timestamp timestamp;
  bool weights_only = false;
};

/// Watches a run. Override the hooks you need, with `override` so that a misspelt one does not
/// compile, or on_event() to see every event.
class Callback : public Component {
 public:
  /// Calls the event's hook.
  virtual void on_event(Event event, const State& state, Control& control);

  /// On rank 0, once a checkpoint is safe on the disk and before the next is begun. It is no event:
  /// it comes between two batches or before FIT_END, as soon as the background write has ended.
  virtual void checkpoint_written(const State&, Control&, const WrittenCheckpoint&) {}

 protected:
  /// When the Trainer is made, before the optimizer has the parameters.
  virtual void init(const State&, Control&) {}

  /// Around the loading of a checkpoint. A new Trainer emits both even if it loads none.
  virtual void before_load(const State&, Control&) {}
  virtual void after_load(const State&, Control&) {}

  /// At the start of each fit(), a resumed one too.
  virtual void fit_start(const State&, Control&) {}

  /// Before the first batch of each; not repeated by a resume in the middle of one.
  virtual void iteration_start(const State&, Control&) {}
  virtual void epoch_start(const State&, Control&) {}

  /// Around the wait for a batch.
  virtual void before_dataloader(const State&, Control&) {}
  virtual void after_dataloader(const State&, Control&) {}

  /// Once for each optimizer step.
  virtual void batch_start(const State&, Control&) {}
  virtual void before_train_batch(const State&, Control&) {}

  /// Once for each microbatch.
  virtual void before_forward(const State&, Control&) {}
  virtual void after_forward(const State&, Control&) {}
  virtual void before_loss(const State&, Control&) {}
  virtual void after_loss(const State&, Control&) {}
  virtual void before_backward(const State&, Control&) {}
  virtual void after_backward(const State&, Control&) {}

  /// The gradients are whole. The optimizer steps next, then the clock.
  virtual void after_train_batch(const State&, Control&) {}

  /// Any evaluation that is due comes between an *_END and its *_CHECKPOINT.
  virtual void batch_end(const State&, Control&) {}
  virtual void batch_checkpoint(const State&, Control&) {}
  virtual void epoch_end(const State&, Control&) {}
  virtual void epoch_checkpoint(const State&, Control&) {}
  virtual void iteration_end(const State&, Control&) {}
  virtual void iteration_checkpoint(const State&, Control&) {}

  /// After the last evaluation and the last checkpoint.
  virtual void fit_end(const State&, Control&) {}

  /// Only for Trainer::eval() and `train.eval_first`, as is EVAL_STANDALONE_END.
  virtual void eval_standalone_start(const State&, Control&) {}

  /// Before all the evaluators that are due.
  virtual void eval_before_all(const State&, Control&) {}

  /// Once for each evaluator, which State::evaluator() names.
  virtual void eval_start(const State&, Control&) {}
  virtual void eval_batch_start(const State&, Control&) {}
  virtual void eval_before_forward(const State&, Control&) {}
  virtual void eval_after_forward(const State&, Control&) {}
  virtual void eval_batch_end(const State&, Control&) {}

  /// State::evaluations() has the result.
  virtual void eval_end(const State&, Control&) {}
  virtual void eval_after_all(const State&, Control&) {}
  virtual void eval_standalone_end(const State&, Control&) {}

  /// For Trainer::predict().
  virtual void predict_start(const State&, Control&) {}
  virtual void predict_batch_start(const State&, Control&) {}
  virtual void predict_before_forward(const State&, Control&) {}
  virtual void predict_after_forward(const State&, Control&) {}
  virtual void predict_batch_end(const State&, Control&) {}
  virtual void predict_end(const State&, Control&) {}
};

}  // namespace tactus
