#pragma once

#include <optional>
#include <vector>

#include "checkpoint/run_folder.h"
#include "tactus/train/saver.h"
#include "train/engine/run_context.h"
#include "train/step/stepper.h"

namespace tactus::detail {

/// A run's folder, and how the run came to its present state. Resuming decides that, and a
/// Checkpointer goes by it.
class RunStorage {
 public:
  /// Rank 0 alone locks and writes the folder.
  RunStorage(RunContext& run, Stepper& stepper);

  /// Does what `run.resume` and [load] say: chooses a checkpoint, checks that the run may continue
  /// from it, and loads it. It writes nothing, so a refusal leaves the folder as it was.
  void start_or_resume();
  /// Finds, verifies and loads the checkpoint that `options.from` names.
  LoadResult load(LoadOptions options);
  /// Training will go on from where it has ended in this Trainer, as it would in a new one.
  void note_reopening() {
    resumed_ = true;
    repeats_history_ = false;
  }
  void unlock() { lock_.reset(); }

  const std::optional<LoadResult>& loaded() const { return loaded_; }

 private:
  friend class Checkpointer;

  void continue_from(const std::filesystem::path& checkpoint, bool with_optimizer = true);
  bool load_finished_weights(const RunFolder& folder);
  bool resume_newest(const RunFolder& folder);
  void resume_named(const RunFolder& folder, const std::string& name);

  RunContext& run_;
  Stepper& stepper_;
  std::vector<Saver*> savers_;
  std::optional<RunLock> lock_;
  std::optional<RunFolder> folder_;

  std::optional<LoadResult> loaded_;
  /// The run continues from a checkpoint that `run.resume` chose, with all its state.
  bool resumed_ = false;
  /// And nothing has changed, so whatever was saved after that checkpoint will come about again.
  bool repeats_history_ = false;
  /// The checkpoint that [load] names, which is not the run's to delete.
  std::filesystem::path pinned_;
  /// For RunFolder::record().
  RunOrigin origin_;
};

/// For messages that say how to start anew. A new run must not share the old one's mirror.
std::string_view another_place_for(const RunOptions& run);
/// A run folder stands for its model, unless its clock is taken too.
std::filesystem::path checkpoint_named_by(const LoadOptions& options, const RunFolder& folder);
bool is_of_finished_run(const std::filesystem::path& checkpoint);

}  // namespace tactus::detail
