#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tactus/checkpoint/run_folder.h"
#include "tactus/data/sampler.h"
#include "tactus/distributed/replicas.h"
#include "tactus/optim/loss_scaler.h"
#include "tactus/train/engine/engine.h"
#include "tactus/train/engine/records.h"
#include "tactus/train/engine/state_data.h"
#include "tactus/train/saver.h"
#include "tactus/train/step/recovery.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// What the parts of a Trainer share: its setup, its state, its folder and its engine.
struct Run {
  explicit Run(TrainerSetup given);

  void emit(Event event);
  /// What the schedule multiplies the rate by in the next step.
  double lr_factor() const;

  /// Whether the host reads a step's results during the next, so that it never waits for a GPU.
  /// A rollback must be decided before the weights change.
  bool reads_late() const { return steps_on_device && !setup.recovery.rollback; }
  /// Judges and publishes the step whose results are unread, if there is one.
  void settle();

  TrainerSetup setup;
  /// Rank 0 alone locks and writes the folder. Before the engine, so that it is held until the
  /// savers have closed.
  std::optional<RunLock> lock;
  std::optional<RunFolder> folder;
  StateData data;
  State state{data};

  Engine engine;
  Records records{data, engine};
  std::vector<Saver*> savers;
  RecoveryState recovery;
  /// Of the training data, the vocabulary and each evaluator's data.
  nlohmann::json fingerprints;

  /// Null for one process.
  std::unique_ptr<Replicas> replicas;
  std::unique_ptr<LossScaler> scaler;
  /// The model's, as of FIT_START. Walking the modules for them would slow each small step.
  TensorMap buffers;
  bool steps_on_device = false;
  std::optional<StepHealth> unjudged;
  /// As given, or as memory has forced it. Empty for the whole batch.
  std::optional<std::int64_t> microbatch_size;
  std::int64_t memory_budget;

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
