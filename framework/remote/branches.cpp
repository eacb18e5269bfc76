#include "remote/branches.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "checkpoint/ancestry.h"
#include "checkpoint/history.h"
#include "core/strings.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

// The one that the folder would resume from.
const CheckpointVersion* tip_of(const LocalRun& local) {
  for (const CheckpointVersion& each : local.checkpoints | std::views::reverse) {
    if (!each.manifest.weights_only) return &each;
  }
  return local.checkpoints.empty() ? nullptr : &local.checkpoints.back();
}

std::vector<const RemoteCheckpoint*> unknown_to(const LocalRun& local, const RemoteRun& remote) {
  std::vector<const RemoteCheckpoint*> unknown;
  for (const auto& [folder, each] : remote.checkpoints) {
    if (remote.is_whole(each) && !local.continues(each.manifest) && !local.has_abandoned(each)) {
      unknown.push_back(&each);
    }
  }
  return unknown;
}

// For checkpoints without ancestry. Each line of a save has its wall time, and so is unique.
bool logs_of_saves_agree(const LocalRun& local, const RemoteRun& remote, Storage& storage) {
  const std::filesystem::path file = local.dir / kHistoryFile;
  if (!remote.files.contains(kHistoryFile) || !std::filesystem::exists(file)) return true;
  const auto last_save_in = [](const std::string& history) {
    std::string last;
    for (const std::string& line : split(history, '\n')) {
      if (line.find(R"("save")") != std::string::npos) last = line;
    }
    return last;
  };
  const std::string here = read_file(file);
  const std::string there = storage.read(kHistoryFile);
  return here.find(last_save_in(there)) != std::string::npos ||
         there.find(last_save_in(here)) != std::string::npos;
}

// False if it is not as its manifest says.
bool download_checked(const RemoteCheckpoint& checkpoint, Storage& storage,
                      const std::filesystem::path& scratch) {
  for (const auto& [file, record] : checkpoint.manifest.files) {
    std::string key = join_keys(checkpoint.folder, file);
    if (!storage.find(key)) key = join_keys(checkpoint.name, file);
    if (!storage.find(key)) return false;
    storage.download(key, scratch / file);
  }
  write_file_atomically(scratch / kManifestFile, checkpoint.text);
  try {
    verify_checkpoint(scratch);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

void check_one_history(const LocalRun& local, const RemoteRun& remote, Storage& storage) {
  const CheckpointVersion* const tip = tip_of(local);
  if (tip == nullptr) return;
  const std::vector<const RemoteCheckpoint*> unknown = unknown_to(local, remote);
  for (const RemoteCheckpoint* const each : unknown) {
    const bool leads_on = std::ranges::any_of(unknown, [&](const RemoteCheckpoint* later) {
      return descends_from(later->manifest, tip->manifest) &&
             descends_from(later->manifest, each->manifest);
    });
    const bool is_traceable = has_ancestry(each->manifest) && has_ancestry(tip->manifest);
    if (leads_on || (!is_traceable && logs_of_saves_agree(local, remote, storage))) continue;
    throw InputError(std::format(
        "{} and its mirror have trained apart: neither of {} and {} descends from the other. Both "
        "are left as they are; give this folder another run.remote",
        local.dir.string(), (local.dir / tip->name).string(), storage.address(each->folder)));
  }
}

bool is_further_on(const RemoteRun& remote, const LocalRun& local) {
  const CheckpointVersion* const tip = tip_of(local);
  return remote.reach_beside(local) > local.reach() ||
         std::ranges::any_of(unknown_to(local, remote), [&](const RemoteCheckpoint* each) {
           return tip != nullptr && descends_from(each->manifest, tip->manifest);
         });
}

void keep_set_aside(const RemoteCheckpoint& checkpoint, Storage& storage,
                    const std::filesystem::path& run_dir) {
  const std::string folder = spare_folder_of(checkpoint) + ".set-aside";
  if (storage.find(join_keys(folder, kManifestFile))) return;
  // In the saver's folder, which may be on a larger disk.
  const std::filesystem::path scratch = run_dir / checkpoint.saver() / ".setting-aside";
  if (download_checked(checkpoint, storage, scratch)) {
    for (const auto& [name, record] : checkpoint.manifest.files) {
      File file(scratch / name, File::Mode::Read);
      storage.put(join_keys(folder, name), std::bind_front(&File::read, &file));
    }
    storage.write(join_keys(folder, kManifestFile), checkpoint.text);
    log::info("Set {} aside as {}", storage.address(checkpoint.folder), storage.address(folder));
  }
  std::filesystem::remove_all(scratch);
}

}  // namespace tactus::detail
