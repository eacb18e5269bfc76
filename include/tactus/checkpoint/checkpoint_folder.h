#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tactus/checkpoint/stored_checkpoint.h"

namespace tactus::detail {

struct Snapshot;

/// The folder that one saver of one run writes to. Whenever the process dies, each
/// `checkpoint-N` in it is whole, and nothing that the run did not write is ever deleted.
class CheckpointFolder {
 public:
  CheckpointFolder(std::filesystem::path path, std::string run_id);

  /// The run's checkpoints up to a batch, oldest first. Each has its manifest.
  std::vector<StoredCheckpoint> own_until(std::int64_t batch) const;

  /// Writes aside, syncs, and renames into place. A failure leaves the folder as it was.
  std::filesystem::path commit(const Snapshot& snapshot, Manifest manifest) const;
  /// For the other processes' parts of the next commit, which clears it away.
  std::filesystem::path place_for_parts() const { return scratch("parts"); }
  /// Deletes a checkpoint that the others supersede, unless someone has added files to it.
  void remove(const StoredCheckpoint& checkpoint) const;
  /// Points a link, such as `latest`, at a checkpoint.
  void link(const std::string& name, const StoredCheckpoint& checkpoint) const;
  /// Deletes what a killed process left half written or half deleted, and links to nothing.
  void remove_leftovers() const;

 private:
  std::filesystem::path scratch(std::string_view purpose) const;
  void move_into_place(const std::filesystem::path& written, const Manifest& manifest) const;

  std::filesystem::path path_;
  std::string run_id_;
};

}  // namespace tactus::detail
