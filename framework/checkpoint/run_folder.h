#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tactus/checkpoint/stored_checkpoint.h"
#include "tactus/core/files.h"

namespace tactus::detail {

/// The checkpoint that `run.resume` last named, so that the same command does not go back twice.
struct RunOrigin {
  std::string name;
  std::int64_t batch = 0;

  bool operator==(const RunOrigin&) const = default;
};

/// A run's folder and identity, for reading. Nothing in it depends on where the folder is.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  /// Whether training has ever begun here.
  bool holds_run() const { return holds_run_; }
  /// Random, and stored in each checkpoint to tell this run's from those copied in.
  const std::string& id() const { return id_; }
  const RunOrigin& origin() const { return origin_; }

  /// The checkpoints of all of the run's savers, oldest first, damaged ones included.
  std::vector<StoredCheckpoint> checkpoints() const;
  /// Those that hold more than weights.
  std::vector<StoredCheckpoint> resumable_checkpoints() const;

  /// The one with the best score, if the run has a `best_metric` or an early stopper.
  std::optional<StoredCheckpoint> best() const;
  /// The one that the run stands for as a model: the best, or else the newest that is sound.
  std::optional<StoredCheckpoint> model() const;

  /// Which of its checkpoints a run folder stands for.
  enum class Use : std::uint8_t { AsModel, ToContinue };
  /// Finds a checkpoint by its name in this run ("checkpoint-8", "best", "latest"), by its path, or
  /// by that of its run folder. An InputError if there is none.
  std::filesystem::path locate(const std::filesystem::path& name, Use use = Use::AsModel) const;

  /// Throws an InputError if a saver's subfolder is there but cannot be read, or is a link that a
  /// copy of this run uses.
  void check_reachable(const std::string& subfolder) const;

  /// Writes run.json, unless it exists and says the same.
  void record(const RunOrigin& origin);
  /// Notes in a subfolder that is a link which run folder it belongs to.
  void claim(const std::string& subfolder) const;

 private:
  /// Without a run.json, nothing tells its own checkpoints from others.
  std::vector<StoredCheckpoint> candidates() const;
  std::filesystem::path owner_file(const std::string& subfolder) const;

  std::filesystem::path path_;
  bool holds_run_;
  std::string id_;
  RunOrigin origin_;
};

/// Keeps other processes out of a run folder, which it creates. The system releases the lock when
/// its process dies.
class RunLock {
 public:
  explicit RunLock(const std::filesystem::path& folder);

  /// If the folder has been renamed, makes its old name a link to it, so that the run stays in one
  /// piece. An Error if it has been deleted, or if something else has taken the name.
  void follow_folder() const;

 private:
  std::optional<File> file_;
};

}  // namespace tactus::detail
