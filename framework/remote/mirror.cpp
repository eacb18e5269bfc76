#include "remote/mirror.h"

#include <condition_variable>
#include <functional>
#include <mutex>

#include "storage/backoff.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;
using SaveTimes = std::map<std::filesystem::path, std::filesystem::file_time_type>;

constexpr std::chrono::nanoseconds kLookInterval = 250ms;
constexpr std::chrono::nanoseconds kLogInterval = 60s;
// So that an outage of days neither floods the log nor is forgotten.
constexpr std::chrono::nanoseconds kWarningInterval = 10min;

// It changes with each save, rotation and rollback, and takes no file to be read.
SaveTimes save_times_in(const std::filesystem::path& run_dir) {
  SaveTimes times;
  for (const std::filesystem::path& entry : checkpoint_entries(run_dir)) {
    std::error_code gone;
    times[entry] = std::filesystem::last_write_time(entry, gone);
  }
  return times;
}

// False if it is cut short.
bool sleep_unless_stopped(std::chrono::nanoseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

void Mirror::start() {
  stop();
  thread_ = std::jthread(std::bind_front(&Mirror::watch, this));
}

void Mirror::watch(const std::stop_token& stop) {
  SaveTimes sent;
  SteadyClock::time_point due;
  std::optional<SteadyClock::time_point> warned_at;
  int failures = 0;
  for (std::chrono::nanoseconds pause{}; sleep_unless_stopped(pause, stop);) {
    try {
      SaveTimes saved = save_times_in(dir_);
      if (warned_at || saved != sent || SteadyClock::now() >= due) {
        sender_.send(stop);
        sent = std::move(saved);
        due = SteadyClock::now() + kLogInterval;
      }
      if (std::exchange(warned_at, std::nullopt)) log::info("{} has caught up", address_);
      failures = 0;
      pause = kLookInterval;
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      pause = Backoff::pause_after(++failures);
      if (warned_at && SteadyClock::now() - *warned_at < kWarningInterval) continue;
      log::warning("{}; training goes on, and sending will be tried again", error.what());
      warned_at = SteadyClock::now();
    }
  }
}

void Mirror::finish(std::chrono::nanoseconds patience) {
  stop();
  sender_.forget();
  for (std::optional<Backoff> outage;;) {
    const std::int64_t sent_before = sender_.files_sent();
    try {
      sender_.send();
      return;
    } catch (const StorageError& error) {
      if (patience == 0s) throw;
      if (!outage || sender_.files_sent() > sent_before) {
        log::warning("{}; trying again for {:.0f} s", error.what(),
                     std::chrono::duration<double>(patience).count());
        outage.emplace(Backoff::Limits{.patience = patience});
      }
      if (!outage->wait()) throw;
    }
  }
}

}  // namespace tactus::detail
