#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "remote/pinned_checkpoint.h"
#include "remote/remote_run.h"

namespace tactus::detail {

/// Names the process that last began to send, so that an earlier one that still lives gives way.
inline constexpr const char* kWriterFile = ".writer";

/// Brings a Storage up to date with a run folder. Wherever it is cut short, the newest checkpoint
/// that was whole there, or one that replaces it, still is.
class RunSender {
 public:
  RunSender(std::filesystem::path run_dir, std::shared_ptr<Storage> storage);

  /// Sends what the folder holds now, and deletes what has been rotated away. Only a StorageError
  /// is worth trying again soon. A stop request ends it with an Error.
  void send(std::stop_token stop = {});
  /// Makes the next send() look at the Storage, and not go by what it has sent.
  void forget() { remote_.reset(); }

  /// How many files of checkpoints it has sent, as a sign of progress.
  std::int64_t files_sent() const { return files_sent_; }

 private:
  RemoteRun& claim(const LocalRun& local);
  void check_is_writer() const;
  void distrust_set_aside(const LocalRun& local, RemoteRun& remote) const;
  void check_last_arrived(const LocalRun& local, const RemoteRun& remote) const;
  void send_loose_files(const LocalRun& local);
  void send_checkpoints(const LocalRun& local, RemoteRun& remote);
  void send_checkpoint(const PinnedCheckpoint& checkpoint, const LocalRun& local,
                       RemoteRun& remote);
  void upload(const PinnedCheckpoint& checkpoint, const std::string& folder, const LocalRun& local,
              RemoteRun& remote);
  void withdraw(const std::string& folder, const LocalRun& local, RemoteRun& remote,
                const Manifest* successor = nullptr);
  void withdraw_all(const std::vector<std::string>& folders, const LocalRun& local,
                    RemoteRun& remote);
  void put(const std::string& key, const Storage::Producer& produce);

  std::filesystem::path dir_;
  std::shared_ptr<Storage> storage_;
  std::stop_token stop_;
  std::string writer_;
  bool has_claimed_ = false;
  std::optional<RemoteRun> remote_;
  /// The size and time that each loose file had when it was sent.
  std::map<std::string, std::pair<std::uintmax_t, std::filesystem::file_time_type>> loose_;
  /// The keys of the checkpoints' files that this object has sent, and so has checked.
  std::set<std::string> checked_;
  std::int64_t files_sent_ = 0;
  /// What is wrong with each damaged local checkpoint, by its manifest.
  std::map<std::string, std::string> damage_;
};

}  // namespace tactus::detail
