#pragma once

#include <mpi.h>

#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "distributed/job.h"

namespace tactus::detail {

/// MPI for one thread, with the waiting that MPI lacks: it leaves the core to others, hears of a
/// process that has failed, and finds out which ones are missing.
class MpiChannel {
 public:
  using Clock = std::chrono::steady_clock;

  /// Starts MPI. `job` gives the timeout, and is told of failures.
  explicit MpiChannel(Job& job);

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// `spin` is how long to poll without sleeping. Data moves only while both ends poll.
  void wait(std::span<MPI_Request> requests, std::chrono::nanoseconds spin);
  /// Takes in what the others have said. A wait does so by itself.
  void poll_messages();
  void announce_failure(const std::string& message);
  void post(const std::string& key, const std::string& bytes);
  /// For any thread.
  std::optional<std::string> look_up(const std::string& key) const;
  /// Tells the others that this process is done, and waits a while to hear the same from each.
  void shut_down(std::chrono::nanoseconds grace);

  /// Throws an Error unless `code` is MPI_SUCCESS.
  static void check(int code);

 private:
  enum Tag : std::uint8_t { Failed = 1, Waiting, Gone, Posted };

  void send_to_all(Tag tag, std::string text);
  void keep_posted(const std::string& text);
  void listen_for(const std::set<int>& heard, std::chrono::nanoseconds time);
  std::vector<int> find_unresponsive_ranks();

  Job& job_;
  /// For the messages of this class alone.
  MPI_Comm notes_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  /// Kept until the end, since nothing waits for them to be received.
  std::deque<std::string> sent_;
  std::set<int> waiting_;
  std::set<int> gone_;
  mutable std::mutex posted_mutex_;
  std::map<std::string, std::string> posted_;
};

}  // namespace tactus::detail
