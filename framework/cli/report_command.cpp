#include <algorithm>
#include <chrono>
#include <iostream>
#include <thread>

#include "cli/commands.h"
#include "report/report.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "train/saving/signals.h"

namespace tactus::detail {
namespace {

using WatchClock = std::chrono::steady_clock;

// A page has some megabytes, and a run may last for days, so the looks become rarer. Reading long
// runs takes no more than a tenth of the time.
WatchClock::duration pause_after(WatchClock::duration watched, WatchClock::duration last_look) {
  using namespace std::chrono_literals;
  return std::max(std::clamp<WatchClock::duration>(watched / 100, 1s, 30s), 10 * last_look);
}

// False if a signal has ended the wait.
bool wait_unless_signalled(WatchClock::duration pause, const SignalWatch& signals) {
  const WatchClock::time_point end = WatchClock::now() + pause;
  while (signals.termination() == 0 && WatchClock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return signals.termination() == 0;
}

// Returns at a signal, when the page has read all that the runs have written by then.
void keep_current(ReportPage& page, const ReportRequest& request, const SignalWatch& signals) {
  std::vector<FoundRun> runs = find_runs(request.folders, /*may_begin_later=*/true);
  std::string stamp = stamp_of(runs);
  page.read(runs);
  page.write(ReportPage::Kind::Live);
  std::cout << "Keeping " << request.page.string() << " current until Ctrl-C"
            << (runs.empty() ? "; no run has begun yet\n" : "\n") << std::flush;
  for (const std::filesystem::path& folder : request.folders) {
    if (!std::filesystem::exists(folder)) log::warning("{} does not exist yet", folder.string());
  }

  const WatchClock::time_point start = WatchClock::now();
  WatchClock::duration last_look{};
  std::string last_problem;
  for (bool goes_on = true; goes_on;) {
    goes_on = wait_unless_signalled(pause_after(WatchClock::now() - start, last_look), signals);
    const WatchClock::time_point look = WatchClock::now();
    try {
      std::vector<FoundRun> found = find_runs(request.folders, /*may_begin_later=*/true);
      if (found.empty() && !runs.empty()) throw Error("the runs are gone");
      runs = std::move(found);
      if (std::string now = stamp_of(runs); now != stamp) {
        page.read(runs);
        if (goes_on) page.write(ReportPage::Kind::Live);
        stamp = std::move(now);
      }
      last_problem.clear();
    } catch (const std::exception& error) {
      // A run may be rewinding its files, or be removed, while they are read.
      if (error.what() != last_problem) log::warning("{}; the page stays as it was", error.what());
      last_problem = error.what();
    }
    last_look = WatchClock::now() - look;
  }
}

}  // namespace

void report_command(const ReportRequest& request) {
  ReportPage page(request.page);
  const SignalWatch signals(request.watch, /*in_job=*/false);
  if (request.watch) {
    keep_current(page, request, signals);
  } else {
    page.read(find_runs(request.folders));
  }
  page.write(ReportPage::Kind::Final);
  std::cout << "The report is in " << request.page.string() << '\n';
}

}  // namespace tactus::detail
