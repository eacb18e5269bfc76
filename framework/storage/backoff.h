#pragma once

#include <chrono>
#include <limits>
#include <optional>

namespace tactus::detail {

/// The one policy for trying a server again: the pauses double from 250 ms to 30 s. Its users
/// differ only in when they give up.
class Backoff {
 public:
  struct Limits {
    /// With the first one.
    int attempts = std::numeric_limits<int>::max();
    /// From now, or from the last reset().
    std::chrono::nanoseconds patience = std::chrono::nanoseconds::max();
  };

  /// After that many failures in a row, from 1.
  static std::chrono::milliseconds pause_after(int failures);

  explicit Backoff(Limits limits) : limits_(limits) {}

  /// Counts a failure, and gives the pause before the next attempt, or nothing at a limit.
  std::optional<std::chrono::nanoseconds> next_pause();
  /// Sleeps for that pause. False if there is to be no other attempt.
  bool wait();
  /// Begins anew, as when an attempt has made progress.
  void reset() { *this = Backoff(limits_); }

 private:
  Limits limits_;
  int failures_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tactus::detail
