#include "tactus/callbacks/checkpoint_saver.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <format>
#include <limits>
#include <utility>

#include "tactus/checkpoint/snapshot.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/train/model.h"
#include "tactus/train/saved_state.h"

namespace tactus {
namespace {

using detail::StoredCheckpoint;

void check_known(std::string_view key, const std::string& name,
                 const std::vector<std::string>& known) {
  if (std::ranges::find(known, name) != known.end()) return;
  throw InputError(
      std::format("{}: the run has no \"{}\"{}", key, name, detail::suggestion(name, known)));
}

const detail::Score* score_of(const StoredCheckpoint& checkpoint) {
  return checkpoint.manifest && checkpoint.manifest->best ? &*checkpoint.manifest->best : nullptr;
}

bool is_milestone(const StoredCheckpoint& checkpoint) {
  return checkpoint.manifest && checkpoint.manifest->milestone;
}

// Each checkpoint with a score beat all before it, so the last is the best.
const StoredCheckpoint* best_of(const std::vector<StoredCheckpoint>& own,
                                const detail::Score& like) {
  const StoredCheckpoint* best = nullptr;
  for (const StoredCheckpoint& each : own) {
    if (score_of(each) != nullptr && score_of(each)->compares_with(like)) best = &each;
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
  options.add("keep", keep, "How many of the newest checkpoints to keep.")
      .at_least(1)
      .by_default("all");
  options.add("keep_every", keep_every, "Also keep every Nth save of the interval, as a milestone.")
      .at_least(1);
  options.add("best_metric", best_metric,
              "Also save whenever this evaluation metric, such as `loss`, is at its best, and keep "
              "that checkpoint.");
  options.add("best_evaluator", best_evaluator, "The evaluator whose metric counts.")
      .by_default("the first");
  options.add_choice(
      "best_mode", best_mode, {"auto", "min", "max"},
      "Which way is better. `auto` is `min` if the metric's name has \"loss\" in it.");
  options.add("weights_only", weights_only,
              "Leave out what only resuming needs, which is two thirds of the size.");
}

CheckpointSaver::CheckpointSaver(const Options& options)
    : options_(validated(options)),
      regular_interval_(options.interval.with_defaults(
          {.checkpoint_events = true, .include_end_of_training = false})) {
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

void CheckpointSaver::save_state(SavedState& saved) const {
  if (!best_) return;
  const auto& [score, batch] = *best_;
  saved.values = {
      {"metric", score.metric}, {"basis", score.basis}, {"value", score.value}, {"batch", batch}};
}

void CheckpointSaver::load_state(const SavedState& saved) {
  const nlohmann::json& values = saved.values;
  best_ = {{values.at("metric"), values.at("basis"), values.at("value")}, values.at("batch")};
}

bool CheckpointSaver::lower_is_better() const {
  if (options_.best_mode != BestMode::Auto) return options_.best_mode == BestMode::Min;
  return options_.best_metric.value_or("").find("loss") != std::string::npos;
}

void CheckpointSaver::open(const State& state, const detail::SaverContext& context) {
  const std::int64_t now = state.timestamp().batch;
  const detail::CheckpointFolder& folder =
      folder_.emplace(state.run_dir() / options_.folder, context.run_id);
  pinned_ = context.pinned;
  owed_ = false;
  if (options_.best_metric) {
    watched_ = {evaluator_ + "/" + *options_.best_metric,
                (lower_is_better() ? "min " : "max ") + context.evaluator_data.at(evaluator_)};
  }
  folder.remove_leftovers();

  const std::vector<StoredCheckpoint> own = folder.own_until(now);
  const detail::Manifest newest =
      own.empty() ? detail::Manifest{} : own.back().manifest.value_or(detail::Manifest{});
  interval_count_ = newest.interval_count;
  interval_batch_ = newest.on_interval ? std::optional(newest.batch) : std::nullopt;
  saved_batch_ = own.empty() ? std::nullopt : std::optional(newest.batch);

  recover_best(folder, now);
  // A kill may have come between the last write and its tidying.
  tidy(folder, now);
}

void CheckpointSaver::recover_best(const detail::CheckpointFolder& folder, std::int64_t now) {
  // A best that was loaded counts if this saver has been saving, even if a later one has displaced
  // it since. One on the disk may be newer than what another saver's checkpoint knew.
  const Best loaded = best_.value_or(Best{});
  const bool has_saved = !folder.own_until(std::numeric_limits<std::int64_t>::max()).empty();
  const bool counts = has_saved && loaded.batch <= now && loaded.score.compares_with(watched_);
  if (!counts) best_.reset();

  const std::vector<StoredCheckpoint> own = folder.own_until(now);
  const StoredCheckpoint* const stored = best_of(own, watched_);
  if (stored != nullptr && (!counts || stored->batch > loaded.batch)) {
    best_ = {*score_of(*stored), stored->batch};
  }
}

bool CheckpointSaver::take_new_best(const State& state) {
  const auto latest = state.evaluations().find(evaluator_);
  if (!options_.best_metric || latest == state.evaluations().end()) return false;
  const Evaluation& evaluation = latest->second;
  const auto metric = evaluation.metrics.find(*options_.best_metric);
  if (evaluation.batch != state.timestamp().batch || metric == evaluation.metrics.end()) {
    return false;
  }

  const double value = metric->second;
  if (!std::isfinite(value)) return false;
  if (best_ && (lower_is_better() ? value >= best_->score.value : value <= best_->score.value)) {
    // Known as the best, but a kill came before this saver had written it.
    return best_->batch == evaluation.batch && saved_batch_ != evaluation.batch;
  }
  best_ = {{watched_.metric, watched_.basis, value}, evaluation.batch};
  return true;
}

bool CheckpointSaver::take_interval(const State& state, const detail::SavePoint& point) {
  const auto is_due = [&](const Interval& interval) {
    // After a kill, nothing is left of what an earlier event of this batch had made due.
    constexpr std::array kEvents = {Event::BATCH_CHECKPOINT, Event::EPOCH_CHECKPOINT,
                                    Event::ITERATION_CHECKPOINT};
    return interval(state, point.event) || std::ranges::any_of(kEvents, [&](Event earlier) {
             return point.resumed && earlier < point.event && interval(state, earlier);
           });
  };
  if (!is_due(options_.interval)) return false;
  const std::int64_t batch = state.timestamp().batch;
  const bool is_regular = !state.progress().ending_since || is_due(regular_interval_);
  if (is_regular && std::exchange(interval_batch_, batch) != batch) ++interval_count_;
  return true;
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
  // It first waits for earlier writes, this saver's included.
  detail::Snapshot snapshot = point.capture(options_.weights_only);
  const std::int64_t batch = state.timestamp().batch;
  const bool on_interval = interval_batch_ == batch;
  detail::Manifest manifest{.batch = batch,
                            .epoch = state.progress().after.epoch,
                            .weights_only = options_.weights_only,
                            .interval_count = interval_count_,
                            .on_interval = on_interval,
                            .milestone = on_interval && options_.keep_every &&
                                         interval_count_ % *options_.keep_every == 0};
  if (best_ && best_->batch == batch) manifest.best = best_->score;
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
  folder.link("latest", own.back());
  if (const StoredCheckpoint* const best = best_of(own, watched_)) folder.link("best", *best);

  // After a switch to weights only, the last whole checkpoint is still the way to resume.
  const auto last_whole =
      std::ranges::find(own.rbegin(), own.rend(), false, &StoredCheckpoint::weights_only);
  const std::int64_t old = std::ssize(own) - options_.keep.value_or(std::ssize(own));
  for (std::int64_t i = 0; i < old; ++i) {
    const StoredCheckpoint& each = own[i];
    std::error_code nothing_pinned;
    // Also the best by a measure that the recipe no longer names.
    const bool is_best = score_of(each) != nullptr && best_of(own, *score_of(each)) == &each;
    const bool kept = is_best || is_milestone(each) ||
                      (last_whole != own.rend() && &each == &*last_whole) ||
                      std::filesystem::equivalent(each.path, pinned_, nothing_pinned);
    if (!kept) folder.remove(each);
  }
}

void CheckpointSaver::wait() {
  if (writing_.valid()) writing_.get();
}

}  // namespace tactus
