#include "tactus/callbacks/checkpoint_saver.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <format>
#include <utility>

#include "tactus/checkpoint/snapshot.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/train/model.h"

namespace tactus {
namespace {

using detail::StoredCheckpoint;

void check_known(std::string_view key, const std::string& name, const std::vector<std::string>& known) {
  if (std::ranges::find(known, name) != known.end()) return;
  throw InputError(std::format("{}: the run has no \"{}\"{}", key, name, detail::suggestion(name, known)));
}

// Each checkpoint with a score beat all before it, so the last is the best.
const StoredCheckpoint* best_of(const std::vector<StoredCheckpoint>& own, const std::string& metric) {
  const StoredCheckpoint* best = nullptr;
  for (const StoredCheckpoint& each : own) {
    if (each.manifest && each.manifest->best && each.manifest->best->metric == metric) best = &each;
  }
  return best;
}

}  // namespace

void CheckpointSaverOptions::declare(OptionSet& options) {
  options.add("interval", interval, "How often to save. The end of the run counts too.");
  options.add("folder", folder, "A name inside `run.dir`. Each saver needs its own.").check([this] {
    if (folder.empty() || folder.starts_with('.') || folder.find('/') != std::string::npos) {
      throw InputError("expected a plain name; to use another disk, make that name a link");
    }
  });
  options.add("keep", keep, "How many of the newest checkpoints to keep.").at_least(1).by_default("all");
  options.add("keep_every", keep_every, "Also keep every Nth save of the interval, as a milestone.").at_least(1);
  options.add("best_metric", best_metric,
              "Also save whenever this evaluation metric, such as `loss`, is at its best, and keep that checkpoint.");
  options.add("best_evaluator", best_evaluator, "The evaluator whose metric counts.").by_default("the first");
  options.add_choice("best_mode", best_mode, {"auto", "min", "max"},
                     "Which way is better. `auto` is `min` if the metric's name has \"loss\" in it.");
  options.add("weights_only", weights_only, "Leave out what only resuming needs, which is two thirds of the size.");
}

CheckpointSaver::CheckpointSaver(const Options& options) : options_(validated(options)) {
  options_.interval = options_.interval.with_defaults({.checkpoint_events = true});
  set_name("checkpoint_saver");
}

void CheckpointSaver::init(const State& state, Control& /*control*/) {
  if (!options_.best_metric) return;
  const std::vector<std::string>& evaluators = state.evaluator_names();
  if (evaluators.empty()) throw InputError("best_metric needs data to evaluate on");
  evaluator_ = options_.best_evaluator.value_or(evaluators.front());
  check_known("best_evaluator", evaluator_, evaluators);

  std::vector<std::string> metrics = {"loss"};
  for (const auto& metric : state.model().metrics()) metrics.push_back(metric->name());
  check_known("best_metric", *options_.best_metric, metrics);
}

std::string CheckpointSaver::watched_metric() const {
  return options_.best_metric ? evaluator_ + "/" + *options_.best_metric : "";
}

void CheckpointSaver::open(const State& state, const std::string& run_id, const std::filesystem::path& pinned) {
  const detail::CheckpointFolder& folder = folder_.emplace(state.run_dir() / options_.folder, run_id);
  pinned_ = pinned;
  owed_ = false;
  folder.remove_leftovers();

  const std::vector<StoredCheckpoint> own = folder.own_until(state.timestamp().batch);
  const detail::Manifest newest = own.empty() ? detail::Manifest{} : own.back().manifest.value_or(detail::Manifest{});
  interval_count_ = newest.interval_count;
  interval_batch_ = newest.on_interval ? std::optional(newest.batch) : std::nullopt;
  saved_batch_ = own.empty() ? std::nullopt : std::optional(newest.batch);
  best_.reset();
  if (const StoredCheckpoint* const best = best_of(own, watched_metric())) {
    best_ = {best->manifest->best->value, best->batch};  // NOLINT(bugprone-unchecked-optional-access)
  }
  // A kill may have come between the last write and its tidying.
  tidy(folder, state.timestamp().batch);
}

bool CheckpointSaver::take_new_best(const State& state) {
  const auto latest = state.evaluations().find(evaluator_);
  if (!options_.best_metric || latest == state.evaluations().end()) return false;
  const Evaluation& evaluation = latest->second;
  const auto metric = evaluation.metrics.find(*options_.best_metric);
  if (evaluation.batch != state.timestamp().batch || metric == evaluation.metrics.end()) return false;

  const double value = metric->second;
  const bool lower_is_better = options_.best_mode == BestMode::Auto
                                   ? metric->first.find("loss") != std::string::npos
                                   : options_.best_mode == BestMode::Min;
  const bool improves = !best_ || (lower_is_better ? value < best_->value : value > best_->value);
  if (!std::isfinite(value) || !improves) return false;
  best_ = {value, evaluation.batch};
  return true;
}

bool CheckpointSaver::take_interval(const State& state, const detail::SavePoint& point) {
  bool fires = options_.interval(state, point.event);
  if (point.resumed) {
    // What was owed from an earlier event of this batch did not survive the kill.
    for (const Event event : {Event::BATCH_CHECKPOINT, Event::EPOCH_CHECKPOINT, Event::ITERATION_CHECKPOINT}) {
      fires = fires || (event < point.event && options_.interval(state, event));
    }
  }
  const std::int64_t batch = state.timestamp().batch;
  if (fires && std::exchange(interval_batch_, batch) != batch) ++interval_count_;
  return fires;
}

void CheckpointSaver::offer(const State& state, const detail::SavePoint& point) {
  using namespace std::chrono_literals;
  // A failed write surfaces here, a step after it happened.
  if (writing_.valid() && writing_.wait_for(0s) == std::future_status::ready) wait();
  const bool has_this_batch = saved_batch_ == state.timestamp().batch;
  if (point.resumed && has_this_batch) return;

  const bool is_best = take_new_best(state);
  const bool on_interval = take_interval(state, point);
  const bool is_last = point.event == Event::FIT_END;
  // A run that stopped after its batch was saved is saved again, to record that it finished.
  owed_ = owed_ || is_best || on_interval || (is_last && has_this_batch);
  if (point.requested || (owed_ && (is_last || !state.progress().ending_since))) save(state, point);
}

void CheckpointSaver::save(const State& state, const detail::SavePoint& point) {
  if (!folder_) return;
  const auto start = std::chrono::steady_clock::now();
  // One write at a time, so that a slow disk cannot fill the memory with copies.
  wait();
  const std::int64_t batch = state.timestamp().batch;
  const bool on_interval = interval_batch_ == batch;
  detail::Manifest manifest{
      .batch = batch,
      .epoch = state.progress().after.epoch,
      .weights_only = options_.weights_only,
      .interval_count = interval_count_,
      .on_interval = on_interval,
      .milestone = on_interval && options_.keep_every && interval_count_ % *options_.keep_every == 0};
  if (best_ && best_->batch == batch) manifest.best = {watched_metric(), best_->value};
  detail::Snapshot snapshot = point.capture(options_.weights_only);
  const std::chrono::duration<double> stall = std::chrono::steady_clock::now() - start;

  owed_ = false;
  saved_batch_ = batch;
  writing_ = std::async(std::launch::async, [this, folder = *folder_, manifest, stall,
                                             snapshot = std::move(snapshot)]() mutable {
    const std::filesystem::path path = folder.commit(std::exchange(snapshot, {}), manifest);
    log::info("Saved {} (training waited {:.3f} s)", path.string(), stall.count());
    tidy(folder, manifest.batch);
  });
}

void CheckpointSaver::tidy(const detail::CheckpointFolder& folder, std::int64_t batch) const {
  const std::vector<StoredCheckpoint> own = folder.own_until(batch);
  if (own.empty()) return;
  const StoredCheckpoint* const best = best_of(own, watched_metric());
  folder.link("latest", own.back());
  if (best != nullptr) folder.link("best", *best);

  // After a switch to weights only, the last whole checkpoint is still the way to resume.
  const auto last_whole = std::ranges::find(own.rbegin(), own.rend(), false, &StoredCheckpoint::weights_only);
  const std::int64_t old = std::ssize(own) - options_.keep.value_or(std::ssize(own));
  for (std::int64_t i = 0; i < old; ++i) {
    const StoredCheckpoint& each = own[i];
    std::error_code nothing_pinned;
    const bool kept = &each == best || (each.manifest && each.manifest->milestone) ||
                      (last_whole != own.rend() && &each == &*last_whole) ||
                      std::filesystem::equivalent(each.path, pinned_, nothing_pinned);
    if (!kept) folder.remove(each);
  }
}

void CheckpointSaver::wait() {
  if (writing_.valid()) writing_.get();
}

}  // namespace tactus
