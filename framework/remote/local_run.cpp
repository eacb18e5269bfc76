#include "remote/local_run.h"

#include <algorithm>

#include "checkpoint/ancestry.h"
#include "checkpoint/run_folder.h"
#include "checkpoint/run_outputs.h"
#include "core/strings.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// A folder may be rotated away at any moment.
std::vector<fs::directory_entry> entries_now_in(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code gone;
  for (fs::directory_iterator each(folder, gone), end; !gone && each != end; each.increment(gone)) {
    entries.push_back(*each);
  }
  return entries;
}

bool is_set_aside(const std::string& name) { return name.find(".set-aside") != std::string::npos; }

void add_loose_files(const fs::path& dir, const fs::path& folder, std::vector<std::string>& keys) {
  for (const fs::directory_entry& entry : entries_now_in(dir / folder)) {
    const fs::path key = folder / entry.path().filename();
    std::error_code gone;
    const fs::file_status status = entry.symlink_status(gone);
    if (fs::is_regular_file(status) && is_loose_file(key)) keys.push_back(key);
    if (fs::is_directory(status) && is_loose_file(key / "any") &&
        !fs::exists(entry.path() / kRunIdFile, gone)) {
      add_loose_files(dir, key, keys);
    }
  }
}

}  // namespace

void RunReach::include(const Manifest& manifest) {
  any = std::max(any, manifest.batch);
  if (!manifest.weights_only) resumable = std::max(resumable, manifest.batch);
}

LocalRun::LocalRun(fs::path folder) : dir(std::move(folder)) {
  const RunFolder run(dir);
  if (!run.holds_run()) return;
  id = run.id();
  for (const fs::path& path : checkpoint_entries(dir)) {
    CheckpointVersion found{.name = path.parent_path().filename() / path.filename()};
    try {
      found.text = read_file(path / kManifestFile);
      found.manifest = read_manifest(path);
    } catch (const InputError&) {
      continue;
    }
    if (is_set_aside(path.filename())) set_aside[found.text] = found.manifest;
    if (found.manifest.run_id == id && path.filename() == checkpoint_name(found.manifest.batch)) {
      checkpoints.push_back(std::move(found));
    }
  }
  std::ranges::sort(checkpoints, {}, [](const CheckpointVersion& each) {
    return std::tie(each.manifest.batch, each.name);
  });
}

std::vector<std::string> LocalRun::loose_files() const {
  std::vector<std::string> keys;
  add_loose_files(dir, {}, keys);
  const RunOutputs outputs(dir);
  std::erase_if(keys, [&](const std::string& key) { return !outputs.contains(key); });
  std::ranges::sort(keys);
  return keys;
}

RunReach LocalRun::reach() const {
  RunReach reach;
  for (const CheckpointVersion& each : checkpoints) reach.include(each.manifest);
  return reach;
}

bool LocalRun::continues(const Manifest& earlier) const {
  return std::ranges::any_of(checkpoints, [&](const CheckpointVersion& each) {
    return descends_from(each.manifest, earlier);
  });
}

bool LocalRun::has_abandoned(const CheckpointVersion& version) const {
  if (set_aside.contains(version.text)) {
    return std::ranges::count(checkpoints, version.text, &CheckpointVersion::text) == 0;
  }
  // It was rotated away before the run went back.
  return has_ancestry(version.manifest) && !checkpoints.empty() && !continues(version.manifest) &&
         std::ranges::any_of(set_aside, [&](const auto& each) {
           return descends_from(each.second, version.manifest);
         });
}

bool is_loose_file(const std::string& key) {
  if (key == kOutputsFile) return true;
  const std::vector<std::string> steps = split(key, '/');
  for (const std::string& step : steps) {
    if (step.empty() || step.starts_with('.') || is_set_aside(step)) return false;
    if (step.starts_with("checkpoint-") && &step != &steps.back() && &step != &steps.front()) {
      return false;
    }
  }
  return key != "run.lock";
}

std::vector<fs::path> checkpoint_entries(const fs::path& run_dir) {
  std::vector<fs::path> found;
  for (const fs::directory_entry& saver : entries_now_in(run_dir)) {
    if (saver.path().filename().native().starts_with('.')) continue;
    for (const fs::directory_entry& entry : entries_now_in(saver)) {
      std::error_code gone;
      if (entry.path().filename().native().starts_with("checkpoint-") && !entry.is_symlink(gone)) {
        found.push_back(entry);
      }
    }
  }
  return found;
}

}  // namespace tactus::detail
