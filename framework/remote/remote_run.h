#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "remote/local_run.h"
#include "storage/storage.h"

namespace tactus::detail {

/// A copy of the manifest that stands in a folder while it is filled or emptied. It says whose
/// the files are, so that leftovers can be deleted and nothing else is.
inline constexpr const char* kUnfinishedFile = ".unfinished";

/// A checkpoint in a Storage. Each of its files that is there is of this version.
struct RemoteCheckpoint : CheckpointVersion {
  /// Its name, or its spare_folder_of().
  std::string folder;
  /// Its manifest is in place.
  bool is_committed = false;
};

/// Where a version goes while its name is taken, as "checkpoints/checkpoint-8.CHECKSUM". The files
/// that it shares with the version under that name are left out.
std::string spare_folder_of(const CheckpointVersion& version);

/// What a Storage holds of a run.
struct RemoteRun {
  explicit RemoteRun(Storage& storage);

  /// Throws an InputError if the place has anything but the run with this id. An empty id stands
  /// for any run.
  void check_belongs_to(const std::string& run_id) const;

  /// Whether a folder of the run has this very file.
  bool holds(const std::string& folder, const std::string& file, const FileRecord& record) const;
  /// Where a checkpoint's file is, if it is there with the right size.
  std::optional<std::string> key_of(const RemoteCheckpoint& checkpoint,
                                    const std::string& file) const;
  std::vector<std::string> files_missing_from(const RemoteCheckpoint& checkpoint) const;
  bool is_whole(const RemoteCheckpoint& checkpoint) const;
  /// By its whole checkpoints, other than those that `local` has abandoned.
  RunReach reach_beside(const LocalRun& local) const;

  std::string address;
  /// Empty if there is no run.json.
  std::string id;
  /// Without those of other runs further down.
  Listing files;
  /// The run's own, by their folders.
  std::map<std::string, RemoteCheckpoint> checkpoints;
  /// The folders whose manifests are damaged.
  std::vector<std::string> unreadable;
};

}  // namespace tactus::detail
