#include "tactus/checkpoint/checkpoint_folder.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <format>
#include <set>
#include <utility>

#include "checkpoint/ancestry.h"
#include "checkpoint/snapshot.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

bool holds_only_own_files(const StoredCheckpoint& checkpoint) {
  std::set<fs::path> own = {kManifestFile};
  if (checkpoint.manifest) {
    for (const auto& [name, record] : checkpoint.manifest->files) {
      own.insert({name, fs::path(name).parent_path()});
    }
  }
  return std::ranges::all_of(
      fs::recursive_directory_iterator(checkpoint.path), [&](const auto& entry) {
        return own.contains(entry.path().lexically_relative(checkpoint.path));
      });
}

// So that a loss of power cannot leave a checkpoint ahead of the run's metrics.
void sync_logs_in(const fs::path& run_folder) {
  for (const fs::directory_entry& entry : fs::directory_iterator(run_folder)) {
    if (entry.path().extension() == ".jsonl" && entry.is_regular_file()) {
      File(entry.path(), File::Mode::Read).sync();
    }
  }
}

}  // namespace

CheckpointFolder::CheckpointFolder(fs::path path, std::string run_id)
    : path_(std::move(path)), run_id_(std::move(run_id)) {}

fs::path CheckpointFolder::scratch(std::string_view purpose) const {
  return path_ / std::format(".{}-{}", purpose, run_id_);
}

std::vector<StoredCheckpoint> CheckpointFolder::own_until(std::int64_t batch) const {
  std::vector<StoredCheckpoint> own = checkpoints_in(path_);
  std::erase_if(own, [&](const StoredCheckpoint& checkpoint) {
    return !checkpoint.manifest || !checkpoint.may_belong_to(run_id_) || checkpoint.batch > batch;
  });
  return own;
}

fs::path CheckpointFolder::commit(const Snapshot& snapshot, Manifest manifest) const {
  manifest.run_id = run_id_;
  const fs::path target = path_ / checkpoint_name(manifest.batch);
  const fs::path written = scratch("writing");
  try {
    // Making it anew would split a run that has just been renamed in two.
    if (!fs::exists(path_.parent_path())) throw Error("the run folder is gone");
    create_folder(written);
    sync_logs_in(path_.parent_path());
    write_snapshot(snapshot, manifest, written);
    move_into_place(written, manifest);
    sync_folder(path_);
    sync_folder(path_.parent_path());
  } catch (...) {
    std::error_code already_failing;
    fs::remove_all(written, already_failing);
    throw Error(std::format("could not save {}: {}; earlier checkpoints are intact",
                            target.string(), message_of()));
  }
  remove_leftovers();
  return target;
}

void CheckpointFolder::move_into_place(const fs::path& written, const Manifest& manifest) const {
  const fs::path target = path_ / checkpoint_name(manifest.batch);
  if (fs::exists(fs::symlink_status(target))) {
    const std::vector<StoredCheckpoint> own = own_until(manifest.batch);
    if (own.empty() || own.back().path != target || !holds_only_own_files(own.back())) {
      set_aside(target, "it holds files that this run did not write, and the run needs the name");
    } else if (renameat2(AT_FDCWD, written.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) ==
               0) {
      return;
    } else {
      // Without an atomic exchange, the old one must outlast a kill between the two renames.
      set_aside(target, "it was saved again, and this file system cannot swap folders");
    }
  }
  move_path(written, target);
}

void CheckpointFolder::remove(const StoredCheckpoint& checkpoint) const {
  std::vector<Manifest> others;
  for (const StoredCheckpoint& each : checkpoints_in(path_)) {
    if (each.manifest && each.path != checkpoint.path) others.push_back(*each.manifest);
  }
  if (checkpoint.manifest && !is_superseded(*checkpoint.manifest, others)) return;
  if (!holds_only_own_files(checkpoint)) {
    set_aside(checkpoint.path, "it is old, but holds files that this run did not write");
    return;
  }
  // Renamed first, so that a kill cannot leave half a checkpoint under its name.
  move_path(checkpoint.path, scratch("deleting"));
  remove_leftovers();
}

void CheckpointFolder::link(const std::string& name, const StoredCheckpoint& checkpoint) const {
  const fs::path link = path_ / name;
  const fs::path target = checkpoint.path.filename();
  if (fs::is_symlink(link) && fs::read_symlink(link) == target) return;
  if (!fs::is_symlink(link) && fs::exists(link)) set_aside(link, "the name is needed for a link");

  // Links are a convenience that nothing depends on, and some file systems have none.
  std::error_code error;
  fs::create_directory_symlink(target, scratch("linking"), error);
  if (!error) fs::rename(scratch("linking"), link, error);
  if (error) log::warning("cannot make the link {}: {}", link.string(), error.message());
}

void CheckpointFolder::remove_leftovers() const {
  for (const char* purpose : {"writing", "parts", "deleting", "linking"}) {
    fs::remove_all(scratch(purpose));
  }
  for (const char* name : {"latest", "best"}) {
    if (fs::is_symlink(path_ / name) && !fs::exists(path_ / name)) fs::remove(path_ / name);
  }
}

}  // namespace tactus::detail
