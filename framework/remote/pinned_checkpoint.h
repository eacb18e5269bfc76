#pragma once

#include <filesystem>
#include <string>

#include "remote/local_run.h"
#include "storage/storage.h"

namespace tactus::detail {

/// A local checkpoint's files are not those of its manifest, or are gone.
class UnsoundCheckpoint : public Error {
 public:
  using Error::Error;
};

/// Keeps a checkpoint's files, by hard links, while they are sent. Otherwise a run that saves
/// faster than it uploads would rotate each checkpoint away before it had arrived.
class PinnedCheckpoint {
 public:
  PinnedCheckpoint(const std::filesystem::path& run_dir, const CheckpointVersion& version);
  PinnedCheckpoint(const PinnedCheckpoint&) = delete;
  PinnedCheckpoint& operator=(const PinnedCheckpoint&) = delete;
  ~PinnedCheckpoint();

  /// Deletes the links that a killed process has left.
  static void remove_leftovers(const LocalRun& run);

  const CheckpointVersion& version() const { return version_; }
  /// Streams a file. Before its last piece, it throws UnsoundCheckpoint if the checksum is wrong.
  Storage::Producer open(const std::string& file) const;

 private:
  const CheckpointVersion& version_;
  std::filesystem::path original_;
  std::filesystem::path links_;
};

}  // namespace tactus::detail
