#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tactus/checkpoint/manifest.h"

namespace tactus::detail {

/// A checkpoint on the disk, under the name that Tactus gave it.
struct StoredCheckpoint {
  std::filesystem::path path;
  std::int64_t batch = 0;
  /// Empty if it cannot be read.
  std::optional<Manifest> manifest;

  /// True too if the manifest is unreadable, since nothing then says otherwise.
  bool may_belong_to(const std::string& run_id) const {
    return !manifest || manifest->run_id == run_id;
  }
  bool weights_only() const { return manifest && manifest->weights_only; }
};

std::string checkpoint_name(std::int64_t batch);

/// Whether a folder is a Tactus checkpoint, sound or not, under any name.
bool is_checkpoint(const std::filesystem::path& folder);

/// The checkpoints directly in a folder, oldest first. Copies under other names, links, and
/// other programs' folders are left out.
std::vector<StoredCheckpoint> checkpoints_in(const std::filesystem::path& folder);
/// Those in a folder and in each of its subfolders, as a run with several savers has them.
std::vector<StoredCheckpoint> checkpoints_under(const std::filesystem::path& folder);

/// The last of `candidates` that verifies, with a warning for each that is passed over. If there
/// are some and none does, it throws an InputError.
std::optional<StoredCheckpoint> newest_sound(const std::vector<StoredCheckpoint>& candidates);

/// Renames a file or folder to a free name that Tactus never picks or deletes, and says so.
void set_aside(const std::filesystem::path& path, std::string_view reason);

}  // namespace tactus::detail
