#include "remote/rotation.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "checkpoint/ancestry.h"

namespace tactus::detail {
namespace {

struct Arrivals {
  Arrivals(const LocalRun& local, const RemoteRun& remote) {
    for (const CheckpointVersion& each : local.checkpoints) {
      if (!has_arrived(each, remote)) {
        awaits_best = awaits_best || each.manifest.best;
        continue;
      }
      folders[each.name] = final_folder_of(each, remote);
      manifests.push_back(each.manifest);
      reach.include(each.manifest);
      by_saver[each.saver()].include(each.manifest);
    }
  }

  bool replace(const RemoteCheckpoint& old, bool is_whole) const {
    const Manifest& manifest = old.manifest;
    // No saver deletes a milestone, so someone has done that by hand, and counts on this copy.
    if (manifest.milestone || (manifest.best && awaits_best)) return false;
    if (is_whole && !is_superseded(manifest, manifests)) return false;
    return by_saver.contains(old.saver()) && by_saver.at(old.saver()).any > manifest.batch &&
           (manifest.weights_only || reach.resumable >= manifest.batch);
  }

  std::map<std::string, std::string> folders;
  std::vector<Manifest> manifests;
  RunReach reach;
  std::map<std::string, RunReach> by_saver;
  bool awaits_best = false;
};

// Also if it is damaged, or was saved after the folder was read.
bool is_still_local(const RemoteCheckpoint& checkpoint, const LocalRun& local) {
  return std::filesystem::exists(local.dir / checkpoint.name) ||
         std::ranges::count(local.checkpoints, checkpoint.name, &CheckpointVersion::name) > 0;
}

}  // namespace

std::string final_folder_of(const CheckpointVersion& version, const RemoteRun& remote) {
  const bool is_taken = !remote.checkpoints.contains(version.name) &&
                        !files_under(remote.files, version.name).empty();
  return is_taken ? spare_folder_of(version) : version.name;
}

bool has_arrived(const CheckpointVersion& version, const RemoteRun& remote) {
  const auto stored = remote.checkpoints.find(final_folder_of(version, remote));
  return stored != remote.checkpoints.end() && stored->second.text == version.text &&
         remote.is_whole(stored->second);
}

std::vector<std::string> abandoned_folders(const LocalRun& local, const RemoteRun& remote) {
  const RunReach there = Arrivals(local, remote).reach;
  const std::int64_t present = local.reach().resumable;
  std::vector<std::string> folders;
  // Backwards, since a spare folder needs the one of its name.
  for (const auto& [folder, each] : remote.checkpoints | std::views::reverse) {
    const std::int64_t kept = each.manifest.weights_only ? there.any : there.resumable;
    // One that the run has passed again is better than nothing until its successor is there.
    const bool is_in_the_way = each.manifest.batch > present || each.manifest.batch <= kept;
    if (local.has_abandoned(each) && !is_still_local(each, local) && kept >= 0 && is_in_the_way) {
      folders.push_back(folder);
    }
  }
  return folders;
}

std::vector<std::string> obsolete_folders(const LocalRun& local, const RemoteRun& remote) {
  const Arrivals arrived(local, remote);
  std::vector<std::string> folders;
  std::set<std::string> needed_by_spares;
  for (const auto& [folder, each] : remote.checkpoints | std::views::reverse) {
    bool is_obsolete = false;
    if (arrived.folders.contains(each.name)) {
      is_obsolete = folder != arrived.folders.at(each.name);
    } else if (!is_still_local(each, local) && !needed_by_spares.contains(folder)) {
      is_obsolete = !each.is_committed || arrived.replace(each, remote.is_whole(each));
    }
    if (is_obsolete) {
      folders.push_back(folder);
    } else if (each.is_committed) {
      needed_by_spares.insert(each.name);
    }
  }
  return folders;
}

}  // namespace tactus::detail
