#pragma once

#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <torch/csrc/distributed/c10d/Store.hpp>
#include <vector>

#include "distributed/job.h"

// How the processes of a StoreJob learn of each other's health.
namespace tactus::detail {

/// Returns the job's first failure, which is the one that stays.
std::string publish_failure(c10d::Store& store, const std::string& message);
std::optional<std::string> published_failure(c10d::Store& store);
/// Counts a process, once, as one that needs the store no more.
void publish_gone(c10d::Store& store, int rank);
std::int64_t count_gone(c10d::Store& store);
/// From now on, a process that falls silent may just have finished.
void publish_parting(c10d::Store& store);
std::string lost_connection_message(const std::string& server, const c10::Error& error);

/// A process's regular visit to the store. It shows that the process lives, checks that the rank
/// before it does, and brings word of failures to the job. A store whose server hangs blocks its
/// callers for good, so each visit is made on a thread that nothing has to wait for.
class StorePulse {
 public:
  StorePulse(Job& job, c10::intrusive_ptr<c10d::Store> store, std::string server);
  StorePulse(const StorePulse&) = delete;
  StorePulse& operator=(const StorePulse&) = delete;
  ~StorePulse();

  /// Reads the last visit's news and begins the next, without blocking.
  void beat(std::chrono::nanoseconds since_last);
  /// For any thread.
  void delete_later(std::string key);

 private:
  struct News {
    std::optional<std::string> failure;
    std::int64_t neighbours_beats = 0;
    bool is_parting = false;
  };

  int neighbour() const { return (job_.rank() + job_.size() - 1) % job_.size(); }
  bool is_overdue(std::chrono::nanoseconds silence) const;
  void read_news();
  void begin_visit();

  Job& job_;
  c10::intrusive_ptr<c10d::Store> store_;
  std::string server_;
  std::future<News> visit_;
  News news_;
  /// Added up from the beats and not read off a clock, which runs on while a job is suspended.
  std::chrono::nanoseconds servers_silence_{};
  std::chrono::nanoseconds neighbours_silence_{};
  std::mutex mutex_;
  std::vector<std::string> spent_keys_;
};

}  // namespace tactus::detail
