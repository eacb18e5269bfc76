#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tactus/checkpoint/run_folder.h"
#include "tactus/data/sampler.h"
#include "tactus/train/engine.h"
#include "tactus/train/recovery.h"
#include "tactus/train/saver.h"
#include "tactus/train/state_data.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// What the parts of a Trainer share: its setup, its state, its folder and its engine.
struct Run {
  explicit Run(TrainerSetup given);

  void emit(Event event) { engine.emit(event); }
  /// What the schedule multiplies the rate by in the next step.
  double lr_factor() const { return setup.schedule ? setup.schedule->factor(data.progress) : 1; }

  TrainerSetup setup;
  /// Before the engine, so that it is held until the savers have closed.
  std::optional<RunLock> lock;
  std::optional<RunFolder> folder;
  StateData data;
  State state{data};

  Engine engine;
  std::vector<Saver*> savers;
  RecoveryState recovery;
  /// Of the training data, the vocabulary and each evaluator's data.
  nlohmann::json fingerprints;

  std::optional<LoadResult> loaded;
  /// The run continues from a checkpoint that `run.resume` chose, with all its state.
  bool resumed = false;
  /// And nothing has changed, so whatever was saved after that checkpoint will come about again.
  bool repeats_history = false;
  /// The checkpoint that [load] names, which is not the run's to delete.
  std::filesystem::path pinned;
  /// For RunFolder::record().
  RunOrigin origin;

 private:
  void publish_record(Event event);
};

/// The order of the training data. `setup.train_data` must be set.
Sampler training_sampler(const TrainerSetup& setup);
/// Lets each algorithm shape the batch that begins at `progress.now`.
void shape_batch(const TrainerSetup& setup, const Progress& progress, BatchShape& shape);
/// The part of an evaluator's data that its batch limit leaves.
std::shared_ptr<const Dataset> scored_data(const Evaluator& evaluator, BatchSize batch_size);
/// The clock before the first batch.
Progress initial_progress(const TrainerSetup& setup);

}  // namespace tactus::detail
