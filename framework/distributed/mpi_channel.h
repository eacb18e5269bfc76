#pragma once

#include <mpi.h>

#include <chrono>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tactus::detail {

/// MPI for one thread, with the waiting that MPI lacks: it leaves the core to others, hears of a
/// process that has failed, and finds out which ones are missing.
class MpiChannel {
 public:
  using Clock = std::chrono::steady_clock;

  /// What a wait throws when it has run out of time.
  struct Timeout {
    std::vector<int> missing;
  };

  MpiChannel();

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// `spin` is how long to poll without sleeping. Data moves only while both ends poll.
  void wait(MPI_Request request, std::chrono::nanoseconds timeout, std::chrono::nanoseconds spin);
  void announce_failure(const std::string& message);
  /// Tells the others that this process is done, and waits a while to hear the same from each.
  void shut_down(std::chrono::nanoseconds grace);

  /// Throws an Error unless `code` is MPI_SUCCESS.
  static void check(int code);

 private:
  enum Tag : std::uint8_t { Failed = 1, Waiting, Gone };

  void send_to_all(Tag tag, std::string text);
  void poll_messages();
  void listen_for(const std::set<int>& heard, std::chrono::nanoseconds time);
  std::vector<int> find_unresponsive_ranks();

  int rank_ = 0;
  int size_ = 1;
  /// Kept until the end, since nothing waits for them to be received.
  std::deque<std::string> sent_;
  std::optional<std::string> failure_;
  std::set<int> waiting_;
  std::set<int> gone_;
};

}  // namespace tactus::detail
