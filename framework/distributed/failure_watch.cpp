#include "distributed/failure_watch.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <format>

#include "distributed/process_group.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kWatchPeriod = 500ms;
// Less than the failed process waits, after which a launcher would kill this one without a word.
constexpr std::chrono::nanoseconds kPatience = ProcessGroup::kGrace - 5s;

void watch_over(Job& job, const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  std::chrono::nanoseconds unnoticed = 0s;
  while (!stopped.wait_for(lock, stop, kWatchPeriod, [&] { return stop.stop_requested(); }) &&
         !job.is_parting()) {
    job.listen(kWatchPeriod);
    const std::optional<std::string> failure = job.failure();
    if (!failure) continue;
    if (unnoticed >= std::min(kPatience, job.timeout())) {
      log::write(log::Level::Error,
                 std::format("{}; this process is stuck or busy, and ends at once", *failure));
      // Not exit(), whose handlers would wait for what the process is stuck behind.
      _exit(1);
    }
    unnoticed += kWatchPeriod;
  }
}

}  // namespace

FailureWatch::FailureWatch(std::shared_ptr<Job> job)
    : thread_([job = std::move(job)](const std::stop_token& stop) { watch_over(*job, stop); }) {}

}  // namespace tactus::detail
