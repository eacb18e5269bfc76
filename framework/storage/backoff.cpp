#include "storage/backoff.h"

#include <algorithm>
#include <thread>

namespace tactus::detail {

std::chrono::milliseconds Backoff::pause_after(int failures) {
  constexpr std::chrono::milliseconds kFirst(250);
  constexpr std::chrono::milliseconds kLongest(30'000);
  return std::min(kFirst * (1 << std::clamp(failures - 1, 0, 16)), kLongest);
}

std::optional<std::chrono::nanoseconds> Backoff::next_pause() {
  const auto left = limits_.patience - (std::chrono::steady_clock::now() - start_);
  if (++failures_ >= limits_.attempts || left.count() <= 0) return std::nullopt;
  return std::min<std::chrono::nanoseconds>(pause_after(failures_), left);
}

bool Backoff::wait() {
  const std::optional<std::chrono::nanoseconds> pause = next_pause();
  if (pause) std::this_thread::sleep_for(*pause);
  return pause.has_value();
}

}  // namespace tactus::detail
