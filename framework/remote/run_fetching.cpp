#include "remote/run_fetching.h"

#include <algorithm>
#include <format>

#include "checkpoint/fetched_mark.h"
#include "core/bucket_address.h"
#include "core/checksum.h"
#include "core/privacy.h"
#include "core/progress_bar.h"
#include "core/strings.h"
#include "remote/branches.h"
#include "tactus/checkpoint/stored_checkpoint.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

constexpr const char* kFetchingFolder = ".fetching";
// What is wrong with a checkpoint on the disk, if anything.
std::optional<std::string> damage_of(const std::filesystem::path& checkpoint) {
  try {
    verify_checkpoint(checkpoint);
    return {};
  } catch (const InputError& error) {
    return error.what();
  }
}

// Only as far back as a resume would read.
void drop_damaged(LocalRun& local) {
  for (std::size_t i = local.checkpoints.size(); i-- > 0;) {
    const CheckpointVersion& each = local.checkpoints[i];
    if (damage_of(local.dir / each.name)) {
      local.checkpoints.erase(local.checkpoints.begin() + static_cast<std::ptrdiff_t>(i));
    } else if (!each.manifest.weights_only) {
      return;
    }
  }
}

class Fetch {
 public:
  Fetch(const std::filesystem::path& run_dir, const RemoteRun& remote, Storage& storage)
      : local_(run_dir), remote_(remote), storage_(storage) {
    drop_damaged(local_);
  }

  void run() {
    const bool has_own = local_.reach().any >= 0;
    if (has_own && !is_further_on(remote_, local_)) return;
    if (local_.id.empty()) check_vacant();
    if (is_bucket_address(remote_.address)) note_private_input();
    RunReach reach = local_.reach();
    for (const RemoteCheckpoint* const each : candidates()) {
      if (download(*each)) reach.include(each->manifest);
    }
    for (const std::string& folder : remote_.unreadable) {
      note_damage(folder, "its manifest does not match its checksum", /*weights_only=*/false);
    }
    if (reach.resumable < 0 && lost_resumable_) {
      remove_scratch();
      throw InputError(std::format(
          "every checkpoint in {} is damaged, and nothing was changed; restore one, or use another "
          "run.remote\n{}",
          remote_.address, join(damage_, "\n")));
    }
    for (const std::string& cause : damage_) {
      log::warning("passing over a damaged checkpoint: {}", cause);
    }
    if (!sound_.empty()) mark_as_fetched(local_.dir, remote_.address);
    // The checkpoints come last, so that after a kill the folder is still behind.
    if (reach > local_.reach() || local_.id.empty()) download_loose_files();
    move_into_place();
    remove_scratch();
  }

 private:
  void check_vacant() const {
    std::vector<std::filesystem::path> found = checkpoint_entries(local_.dir);
    for (const auto& [key, stamp] : remote_.files) {
      if (is_loose_file(key) && std::filesystem::exists(local_.dir / key)) {
        found.push_back(local_.dir / key);
      }
    }
    if (found.empty()) return;
    throw InputError(std::format("{} is not from the run in {}; use an empty run.dir",
                                 found.front().string(), remote_.address));
  }

  // Oldest first, and of one name the latest version first.
  std::vector<const RemoteCheckpoint*> candidates() const {
    std::vector<const RemoteCheckpoint*> found;
    for (const auto& [folder, each] : remote_.checkpoints) {
      const bool is_here =
          std::ranges::count(local_.checkpoints, each.text, &CheckpointVersion::text) > 0 &&
          std::filesystem::exists(local_.dir / each.name);
      if (each.is_committed && !is_here && !local_.has_abandoned(each)) {
        found.push_back(&each);
      }
    }
    std::ranges::sort(found, {}, [&](const RemoteCheckpoint* each) {
      return std::tuple(each->manifest.batch,
                        -remote_.files.at(join_keys(each->folder, kManifestFile)).modified,
                        each->folder == each->name);
    });
    return found;
  }

  // In the saver's folder, which may be on another disk. What a kill leaves there is used again.
  std::filesystem::path scratch_of(const RemoteCheckpoint& checkpoint) const {
    return local_.dir / checkpoint.saver() / kFetchingFolder / checksum_of(checkpoint.text);
  }

  bool download(const RemoteCheckpoint& checkpoint) {
    if (std::ranges::count(sound_, checkpoint.name, &RemoteCheckpoint::name) > 0) return false;
    const Manifest& manifest = checkpoint.manifest;
    if (const auto missing = remote_.files_missing_from(checkpoint); !missing.empty()) {
      note_damage(checkpoint.folder, "it lacks all or part of " + brief_list(missing),
                  manifest.weights_only);
      return false;
    }
    const std::filesystem::path scratch = scratch_of(checkpoint);
    std::int64_t total = 0;
    for (const auto& [file, record] : manifest.files) total += record.size;
    log::info("Fetching {} ({:.1f} MB)", storage_.address(checkpoint.folder),
              static_cast<double>(total) / 1e6);
    ProgressBar bar(storage_.address(checkpoint.folder), total);
    std::int64_t done = 0;
    for (const auto& [file, record] : manifest.files) {
      if (std::filesystem::exists(scratch / file)) continue;
      storage_.download(remote_.key_of(checkpoint, file).value_or(""), scratch / file,
                        [&](std::int64_t bytes) { bar.update(done += bytes); });
    }
    write_file_atomically(scratch / kManifestFile, checkpoint.text);

    std::optional<std::string> damage = damage_of(scratch);
    (damage ? damaged_ : sound_).push_back(&checkpoint);
    if (!damage) return true;
    const std::string hidden = (scratch / "").string();
    for (std::size_t at = 0; (at = damage->find(hidden)) != std::string::npos;) {
      damage->erase(at, hidden.size());
    }
    note_damage(checkpoint.folder, *damage, manifest.weights_only);
    return false;
  }

  void note_damage(const std::string& folder, const std::string& cause, bool weights_only) {
    damage_.push_back(std::format("{}: {}", storage_.address(folder), cause));
    lost_resumable_ = lost_resumable_ || !weights_only;
  }

  void download_loose_files() {
    storage_.download(kRunIdFile, local_.dir / kRunIdFile);
    for (const auto& [key, stamp] : remote_.files) {
      if (!is_loose_file(key) || key == kRunIdFile) continue;
      const std::filesystem::path file = local_.dir / key;
      // Only this one may say why the run ended on this machine.
      if (file.extension() == ".log" && std::filesystem::exists(file)) {
        set_aside(file, "the run has gone on elsewhere");
      }
      storage_.download(key, file);
    }
    sync_folder(local_.dir);
  }

  void move_into_place() const {
    for (const RemoteCheckpoint* const each : sound_) {
      const std::filesystem::path target = local_.dir / each->name;
      if (std::filesystem::exists(std::filesystem::symlink_status(target))) {
        set_aside(target, std::format("the one in {} takes its place", remote_.address));
      }
      move_path(scratch_of(*each), target);
      sync_folder(target.parent_path());
    }
    // Having them set aside is how the sender knows not to count on the mirror's copies.
    for (const RemoteCheckpoint* const each : damaged_) {
      const std::filesystem::path kept = local_.dir / spare_folder_of(*each);
      move_path(scratch_of(*each), kept);
      set_aside(kept, "it is damaged in " + remote_.address);
    }
  }

  void remove_scratch() const {
    for (const auto& [folder, each] : remote_.checkpoints) {
      std::filesystem::remove_all(scratch_of(each).parent_path());
    }
  }

  LocalRun local_;
  const RemoteRun& remote_;
  Storage& storage_;
  std::vector<const RemoteCheckpoint*> sound_;
  std::vector<const RemoteCheckpoint*> damaged_;
  std::vector<std::string> damage_;
  bool lost_resumable_ = false;
};

}  // namespace

std::optional<RemoteRun> look_at_mirror(const std::filesystem::path& run_dir, Storage& storage) {
  const LocalRun local(run_dir);
  try {
    RemoteRun remote(storage);
    remote.check_belongs_to(local.id);
    check_one_history(local, remote, storage);
    return remote;
  } catch (const StorageError& error) {
    if (local.checkpoints.empty()) {
      throw InputError(std::format(
          "{}; the run does not start afresh, since there may be checkpoints to resume from",
          error.what()));
    }
    log::warning("{}; going on from what {} holds", error.what(), run_dir.string());
    return {};
  }
}

void fetch_run(const std::filesystem::path& run_dir, const RemoteRun& remote, Storage& storage) {
  if (remote.id.empty()) return;
  try {
    Fetch(run_dir, remote, storage).run();
  } catch (const StorageError& error) {
    throw Error(std::format("{}; the same command goes on fetching the run", error.what()));
  }
}

}  // namespace tactus::detail
