#include "interop/trainer/storage_mirror.h"

#include <chrono>
#include <format>
#include <future>

#include "distributed/process_group.h"
#include "remote/mirror.h"
#include "remote/run_fetching.h"
#include "tactus/core/log.h"
#include "train/saving/run_storage.h"
#include "train/saving/signals.h"
#include "train/saving/snapshots.h"

namespace tactus::detail {
namespace {

// A transfer may take longer than distributed.timeout, so the others hear from rank 0 meanwhile.
void while_others_wait(ProcessGroup& group, const std::function<void()>& work) {
  constexpr const char* kWorking = "working";
  if (!group.is_first()) {
    while (group.from_first({}) == kWorking) {
    }
    return;
  }
  std::future<void> done = std::async(std::launch::async, work);
  while (done.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready) {
    group.from_first(kWorking);
  }
  // If it throws, the others hear of it as of any failure.
  done.get();
  group.from_first({});
}

// Once it had fetched the rest, the folder would stand for another model than its recipe's.
void check_keeps_its_result(const RunOptions& run, const Time& max_duration,
                            const RemoteRun& remote) {
  const LocalRun local(run.dir);
  if (local.checkpoints.empty() || remote.reach_beside(local).any <= local.reach().any) return;
  const std::filesystem::path newest = run.dir / local.checkpoints.back().name;
  try {
    if (!is_of_finished_run(newest)) return;
    if (read_saved_state(newest).at("max_duration") != max_duration.to_string()) return;
  } catch (const InputError&) {
    // It is damaged, and the mirror's will take its place.
    return;
  }
  throw InputError(std::format(
      "the run in {} has finished, and has been extended elsewhere in {}. Give this folder another "
      "run.remote, or a longer train.max_duration to continue from the mirror.",
      run.dir.string(), remote.address));
}

}  // namespace

void fetch_from_remote(const RunOptions& run, const Time& max_duration, ProcessGroup& group,
                       bool check_only) {
  if (run.remote.empty()) return;
  if (run.dir.empty()) throw InputError("run.remote needs run.dir");
  while_others_wait(group, [&] {
    const std::unique_ptr<Storage> storage = open_storage(run.remote);
    const std::optional<RemoteRun> remote = look_at_mirror(run.dir, *storage);
    if (!remote) return;
    if (run.resume == "never" && !remote->id.empty()) {
      throw InputError(
          std::format("{} already holds a run, and run.resume is \"never\"", remote->address));
    }
    check_keeps_its_result(run, max_duration, *remote);
    if (!check_only) fetch_run(run.dir, *remote, *storage);
  });
}

StorageMirror::StorageMirror(RunContext& run) : run_(run) {}

StorageMirror::~StorageMirror() { close(); }

void StorageMirror::around(const std::function<bool()>& train) {
  const RunOptions& options = run_.setup.run;
  if (!mirror_ && run_.data.group->is_first()) {
    mirror_ = std::make_unique<Mirror>(options.dir, open_storage(options.remote));
    // By then the run has claimed its folder, and set aside what it does not continue from.
    run_.engine.subscribe(Event::FIT_START, [this](const State&, Control&) { mirror_->start(); });
  }
  if (std::exchange(is_waiting_to_go_on_, false) && mirror_) mirror_->start();
  try {
    if (!train()) return;
  } catch (const Interrupted&) {
    finish();
    throw;
  } catch (...) {
    if (mirror_) mirror_->stop();
    throw;
  }
  // A first signal now should not lose what it would have waited for a moment ago.
  const SignalWatch signals(run_.setup.handle_signals, run_.data.group->size() > 1);
  finish();
  is_waiting_to_go_on_ = !run_.data.is_finished();
}

void StorageMirror::finish() {
  const RunOptions& options = run_.setup.run;
  while_others_wait(*run_.data.group, [&] {
    log::info("Sending the rest of the run to {}", options.remote.string());
    try {
      mirror_->finish(std::chrono::nanoseconds(options.remote_timeout.count()));
    } catch (const StorageError& error) {
      mirror_.reset();
      throw Error(std::format(
          "the run is saved in {}, but not all of it was sent: {}; the same command sends the rest",
          options.dir.string(), error.what()));
    } catch (const std::exception& error) {
      mirror_.reset();
      throw Error(std::format("not all of {} was sent: {}", options.dir.string(), error.what()));
    }
  });
}

void StorageMirror::close() noexcept {
  const std::unique_ptr<Mirror> mirror = std::move(mirror_);
  if (!mirror) return;
  try {
    mirror->finish({});
  } catch (const std::exception& error) {
    log::warning("the last changes to the run folder were not sent: {}", error.what());
  }
}

}  // namespace tactus::detail
