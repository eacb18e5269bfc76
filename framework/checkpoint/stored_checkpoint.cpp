#include "tactus/checkpoint/stored_checkpoint.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <ranges>

#include "core/strings.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNamePrefix = "checkpoint-";

std::optional<StoredCheckpoint> identify(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  if (!name.starts_with(kNamePrefix) || entry.is_symlink()) return std::nullopt;
  StoredCheckpoint found{entry.path()};
  std::from_chars(name.data() + kNamePrefix.size(), name.data() + name.size(), found.batch);
  if (name != checkpoint_name(found.batch) || !is_checkpoint(found.path)) return std::nullopt;
  try {
    found.manifest = read_manifest(found.path);
  } catch (const InputError&) {
    return found;
  }
  return found.manifest->batch == found.batch ? std::optional(found) : std::nullopt;
}

fs::directory_iterator entries_of(const fs::path& folder) {
  if (!fs::is_directory(folder)) return {};
  return {folder, fs::directory_options::skip_permission_denied};
}

void sort_by_age(std::vector<StoredCheckpoint>& checkpoints) {
  std::ranges::sort(checkpoints, {}, [](const StoredCheckpoint& checkpoint) {
    return std::tie(checkpoint.batch, checkpoint.path);
  });
}

}  // namespace

std::string checkpoint_name(std::int64_t batch) { return std::format("{}{}", kNamePrefix, batch); }

bool is_checkpoint(const fs::path& folder) {
  // Other programs use each of these names, but hardly two of them.
  constexpr std::array kTelling = {kManifestFile, kStateFile, kStateTensorsFile, kWeightsFile,
                                   kRecipeFile};
  return std::ranges::count_if(kTelling,
                               [&](const char* name) { return fs::exists(folder / name); }) >= 2;
}

std::vector<StoredCheckpoint> checkpoints_in(const fs::path& folder) {
  std::vector<StoredCheckpoint> checkpoints;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (auto found = identify(entry)) checkpoints.push_back(std::move(*found));
  }
  sort_by_age(checkpoints);
  return checkpoints;
}

std::vector<StoredCheckpoint> checkpoints_under(const fs::path& folder) {
  std::vector<StoredCheckpoint> checkpoints = checkpoints_in(folder);
  for (const fs::directory_entry& entry : entries_of(folder)) {
    std::ranges::move(checkpoints_in(entry.path()), std::back_inserter(checkpoints));
  }
  sort_by_age(checkpoints);
  return checkpoints;
}

std::optional<StoredCheckpoint> newest_sound(const std::vector<StoredCheckpoint>& candidates) {
  if (candidates.empty()) return std::nullopt;
  std::vector<std::string> damage;
  for (StoredCheckpoint candidate : candidates | std::views::reverse) {
    try {
      candidate.manifest = verify_checkpoint(candidate.path);
    } catch (const NewerFormatError&) {
      throw;
    } catch (const InputError& error) {
      damage.emplace_back(error.what());
      continue;
    }
    for (const std::string& cause : damage) {
      log::warning("passing over a damaged checkpoint: {}", cause);
    }
    return candidate;
  }
  throw InputError(
      std::format("every checkpoint is damaged, and nothing was changed; restore one, or use "
                  "another run.dir\n{}",
                  join(damage, "\n")));
}

void set_aside(const fs::path& path, std::string_view reason) {
  fs::path target = path.string() + ".set-aside";
  for (int copy = 2; fs::exists(fs::symlink_status(target)); ++copy) {
    target = std::format("{}.set-aside-{}", path.string(), copy);
  }
  move_path(path, target);
  sync_folder(path.parent_path());
  log::warning("renamed {} to {}: {}", path.string(), target.filename().string(), reason);
}

}  // namespace tactus::detail
