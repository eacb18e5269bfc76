#include "remote/run_sender.h"

#include <algorithm>
#include <format>
#include <random>

#include "checkpoint/ancestry.h"
#include "remote/branches.h"
#include "remote/rotation.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

std::string new_writer_name() {
  std::random_device entropy;
  return std::format("{:08x}{:08x}\n", entropy(), entropy());
}

// Whether the folder still has this version under its name.
bool is_current(const CheckpointVersion& version, const std::filesystem::path& run_dir) {
  try {
    return read_file(run_dir / version.name / kManifestFile) == version.text;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

RunSender::RunSender(std::filesystem::path run_dir, std::shared_ptr<Storage> storage)
    : dir_(std::move(run_dir)), storage_(std::move(storage)), writer_(new_writer_name()) {}

void RunSender::send(std::stop_token stop) {
  stop_ = std::move(stop);
  const LocalRun local(dir_);
  if (local.id.empty()) throw Error(dir_.string() + ": the folder has no run.json");
  try {
    RemoteRun& remote = claim(local);
    distrust_set_aside(local, remote);
    // The logs come between, so that they reach as far as any checkpoint that is there.
    withdraw_all(abandoned_folders(local, remote), local, remote);
    send_loose_files(local);
    send_checkpoints(local, remote);
    withdraw_all(abandoned_folders(local, remote), local, remote);
    withdraw_all(obsolete_folders(local, remote), local, remote);
    check_last_arrived(local, remote);
  } catch (...) {
    // A request that failed may still have taken effect.
    forget();
    throw;
  }
}

RemoteRun& RunSender::claim(const LocalRun& local) {
  if (has_claimed_ && !storage_->find(kWriterFile)) {
    has_claimed_ = false;
    loose_.clear();
    forget();
  }
  if (has_claimed_) check_is_writer();
  if (has_claimed_ && remote_) return *remote_;

  RemoteRun& remote = remote_.emplace(*storage_);
  remote.check_belongs_to(local.id);
  if (!has_claimed_) check_one_history(local, remote, *storage_);
  for (const auto& [folder, each] : remote.checkpoints) {
    const std::string mark = join_keys(folder, kUnfinishedFile);
    if (each.is_committed && remote.files.erase(mark) > 0) storage_->remove(mark);
  }
  if (has_claimed_) return remote;
  // The run began during an outage, from a folder that turns out to be behind.
  if (const RunReach there = remote.reach_beside(local);
      there.resumable > local.reach().resumable) {
    throw Error(std::format("{} is further on than {}, at batch {}; start again to continue there",
                            remote.address, dir_.string(), there.resumable));
  }
  PinnedCheckpoint::remove_leftovers(local);
  if (remote.id.empty()) storage_->write(kRunIdFile, read_file(dir_ / kRunIdFile));
  storage_->write(kWriterFile, writer_);
  has_claimed_ = true;
  return remote;
}

void RunSender::check_is_writer() const {
  if (storage_->read(kWriterFile) == writer_) return;
  throw Error(storage_->address() + ": another process has taken over sending to it");
}

// A download that was damaged is among those, and the run may save the very same files again.
void RunSender::distrust_set_aside(const LocalRun& local, RemoteRun& remote) const {
  for (const auto& [folder, each] : remote.checkpoints) {
    if (!local.set_aside.contains(each.text)) continue;
    for (const auto& [file, record] : each.manifest.files) {
      const std::optional<std::string> key = remote.key_of(each, file);
      if (key && !checked_.contains(*key)) remote.files.erase(*key);
    }
  }
}

void RunSender::check_last_arrived(const LocalRun& local, const RemoteRun& remote) const {
  const RunReach reach = local.reach();
  for (const CheckpointVersion& each : local.checkpoints) {
    const std::int64_t last = each.manifest.weights_only ? reach.any : reach.resumable;
    if (each.manifest.batch == last && damage_.contains(each.text) && !has_arrived(each, remote)) {
      throw Error(damage_.at(each.text));
    }
  }
}

void RunSender::send_loose_files(const LocalRun& local) {
  for (const std::string& key : local.loose_files()) {
    std::error_code gone;
    const std::pair stamp(std::filesystem::file_size(dir_ / key, gone),
                          std::filesystem::last_write_time(dir_ / key, gone));
    if (gone || (loose_.contains(key) && loose_.at(key) == stamp)) continue;
    try {
      File file(dir_ / key, File::Mode::Read);
      // A log may grow faster than it is sent.
      std::size_t left = stamp.first;
      put(key, [&](std::span<char> buffer) {
        const std::size_t count = file.read(buffer.first(std::min(left, buffer.size())));
        left -= count;
        return count;
      });
    } catch (const InputError& error) {
      if (std::filesystem::exists(dir_ / key)) log::warning("{}; it is not sent", error.what());
    }
    loose_[key] = stamp;
  }
}

void RunSender::send_checkpoints(const LocalRun& local, RemoteRun& remote) {
  // What a resume would take comes first.
  std::vector<CheckpointVersion> queue(local.checkpoints.rbegin(), local.checkpoints.rend());
  std::ranges::stable_partition(
      queue, [](const CheckpointVersion& each) { return !each.manifest.weights_only; });
  for (const CheckpointVersion& each : queue) {
    if (has_arrived(each, remote) || damage_.contains(each.text)) continue;
    const PinnedCheckpoint pinned(dir_, each);
    if (!is_current(each, dir_)) continue;
    try {
      send_checkpoint(pinned, local, remote);
      log::info("Sent {}", storage_->address(final_folder_of(each, remote)));
    } catch (const UnsoundCheckpoint& error) {
      if (!is_current(each, dir_)) continue;
      log::warning("not sending a damaged checkpoint: {}", error.what());
      damage_[each.text] = error.what();
    }
  }
}

// A bucket cannot swap folders. So a version that replaces another is first made whole beside it.
void RunSender::send_checkpoint(const PinnedCheckpoint& checkpoint, const LocalRun& local,
                                RemoteRun& remote) {
  const CheckpointVersion& version = checkpoint.version();
  const std::string spare = spare_folder_of(version);
  const std::string folder = final_folder_of(version, remote);
  std::vector<std::string> rivals;
  for (const auto& [place, each] : remote.checkpoints) {
    if (each.name == version.name && each.text != version.text && each.is_committed) {
      rivals.push_back(place);
    }
  }
  if (!rivals.empty()) upload(checkpoint, spare, local, remote);
  std::erase(rivals, folder);
  withdraw_all(rivals, local, remote);
  upload(checkpoint, folder, local, remote);
}

void RunSender::upload(const PinnedCheckpoint& checkpoint, const std::string& folder,
                       const LocalRun& local, RemoteRun& remote) {
  const CheckpointVersion& version = checkpoint.version();
  const std::string mark = join_keys(folder, kUnfinishedFile);
  const bool is_begun =
      remote.checkpoints.contains(folder) && remote.checkpoints.at(folder).text == version.text;
  if (!is_begun) {
    if (remote.checkpoints.contains(folder)) withdraw(folder, local, remote, &version.manifest);
    storage_->write(mark, version.text);
    remote.checkpoints[folder] = {version, folder};
  }
  RemoteCheckpoint& stored = remote.checkpoints.at(folder);
  for (const std::string& file : remote.files_missing_from(stored)) {
    const std::string key = join_keys(folder, file);
    put(key, checkpoint.open(file));
    remote.files[key] = {.size = version.manifest.files.at(file).size};
    checked_.insert(key);
    ++files_sent_;
  }
  if (stored.is_committed) return;
  check_is_writer();
  storage_->write(join_keys(folder, kManifestFile), version.text);
  stored.is_committed = true;
  storage_->remove(mark);
  remote.files.erase(mark);
}

// The manifest goes first. With a successor, the files that it shares stay, and so does the mark.
void RunSender::withdraw(const std::string& folder, const LocalRun& local, RemoteRun& remote,
                         const Manifest* successor) {
  const auto remove = [&](const std::string& file) {
    const std::string key = join_keys(folder, file);
    storage_->remove(key);
    remote.files.erase(key);
    checked_.erase(key);
  };
  const RemoteCheckpoint& old = remote.checkpoints.at(folder);
  check_is_writer();
  if (old.is_committed) {
    const bool is_on_branch =
        local.has_abandoned(old) || (has_ancestry(old.manifest) && !local.continues(old.manifest));
    if (is_on_branch) keep_set_aside(old, *storage_, dir_);
    storage_->write(join_keys(folder, kUnfinishedFile), old.text);
    remove(kManifestFile);
  }
  for (const auto& [file, record] : old.manifest.files) {
    const bool is_shared = successor != nullptr && successor->files.contains(file) &&
                           remote.holds(folder, file, successor->files.at(file));
    if (!is_shared) remove(file);
  }
  if (successor != nullptr) return;
  remove(kUnfinishedFile);
  storage_->remove_if_empty(folder);
  remote.checkpoints.erase(folder);
}

void RunSender::withdraw_all(const std::vector<std::string>& folders, const LocalRun& local,
                             RemoteRun& remote) {
  for (const std::string& folder : folders) withdraw(folder, local, remote);
}

void RunSender::put(const std::string& key, const Storage::Producer& produce) {
  storage_->put(key, [&](std::span<char> buffer) {
    if (stop_.stop_requested()) throw Error("sending was stopped");
    return produce(buffer);
  });
}

}  // namespace tactus::detail
