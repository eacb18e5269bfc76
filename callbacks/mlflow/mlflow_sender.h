#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <future>
#include <mutex>
#include <optional>
#include <set>

#include "mlflow_run.h"

namespace tactus::detail::mlflow {

/// A thread that sends a Queue's file to a server as it grows, and notes beside it how far it has
/// come. It keeps trying while the server fails, and its own failures are only warnings.
class Sender {
 public:
  Sender(Client client, RunIdentity identity, std::filesystem::path folder);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender();

  /// Gives it that long to send the rest, and warns if some is left.
  void finish(std::chrono::nanoseconds timeout);

 private:
  /// Until it is asked to finish. It returns whether all was sent.
  bool keep_sending();
  bool try_to_send();
  void connect();
  void send_waiting();
  void send_postponed();
  /// False for an artifact that the server fails on while it works otherwise.
  bool send_entry(const nlohmann::json& entry);
  void send_artifact(RemoteRun& run, const nlohmann::json& entry);
  void note_sent(std::int64_t bytes);
  void warn_once(const std::string& message);
  void request_finish();

  Client client_;
  RunIdentity identity_;
  std::filesystem::path folder_;

  // These are the thread's own.
  std::optional<RemoteRun> run_;
  std::int64_t sent_bytes_ = 0;
  int failures_ = 0;
  /// Where in the file the artifacts before that are that have not gone through yet.
  std::set<std::int64_t> postponed_;
  std::chrono::steady_clock::time_point postponed_until_;
  std::string last_warning_;

  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<bool> is_finishing_ = false;
  std::atomic<bool> is_cancelled_ = false;
  std::future<bool> thread_;
};

}  // namespace tactus::detail::mlflow
