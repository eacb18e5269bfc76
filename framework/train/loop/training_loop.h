#pragma once

#include <optional>

#include "train/evaluation/evaluation.h"
#include "train/feed/batch_feed.h"
#include "train/saving/checkpointer.h"

namespace tactus::detail {

/// A run from FIT_START to FIT_END. It can be left between two batches, and entered again.
class TrainingLoop {
 public:
  /// Claims the run's folder.
  TrainingLoop(RunContext& run, Stepper& stepper, Inference& inference, RunStorage& storage);

  /// Trains for `duration`, or without one to the end, unless it is paused before. Returns whether
  /// the run has finished.
  bool fit(std::optional<Time> duration);
  /// Saves the run, unless it has not trained since the last call.
  void save();
  bool has_unsaved_steps() const { return saved_batch_ != clock_.now().batch; }

 private:
  bool is_alone() const { return data_.group->size() == 1; }
  void begin();
  bool train_until(Time until);
  void end();
  void evaluate_first();
  void open_spans();
  std::optional<LoadedBatch> load_batch();
  /// For the handler of a BatchAbandoned.
  [[noreturn]] void save_and_rethrow();
  void train_batch();
  StepResult take_step();
  void close_spans();
  void note_ending(Event next);
  void emit_closing(Event event);
  void evaluate_if_due(Event event);

  RunContext& run_;
  Stepper& stepper_;
  Inference& inference_;
  StateData& data_;
  RunClock& clock_;
  Checkpointer checkpointer_;
  BatchFeed feed_;
  bool has_begun_ = false;
  std::int64_t saved_batch_;
  /// Whether each module was training when fit() returned. The host may use them in between.
  std::vector<std::pair<std::shared_ptr<torch::nn::Module>, bool>> modes_;
};

}  // namespace tactus::detail
