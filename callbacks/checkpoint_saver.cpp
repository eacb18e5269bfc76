#include "tactus/callbacks/checkpoint_saver.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "checkpoint/history.h"
#include "checkpoint/holds.h"
#include "checkpoint/snapshot.h"
#include "tactus/core/log.h"

namespace tactus {
namespace {

using detail::StoredCheckpoint;

bool is_milestone(const StoredCheckpoint& checkpoint) {
  return checkpoint.manifest && checkpoint.manifest->milestone;
}

}  // namespace

namespace detail {

template <>
std::string OptionType<KeepCount>::name() {
  return "integer or `all`";
}
template <>
KeepCount OptionType<KeepCount>::read(const Value& value) {
  const auto* const text = value.as<std::string>();
  if (text == nullptr) return OptionType<std::int64_t>::read(value);
  if (*text != "all") fail_expecting("a number of checkpoints or \"all\"", value);
  return {};
}
template <>
std::optional<Value> OptionType<KeepCount>::write(const KeepCount& field) {
  return field.newest ? Value{*field.newest} : Value{std::string("all")};
}

}  // namespace detail

void CheckpointSaverOptions::declare(OptionSet& options) {
  options.add("interval", interval, "How often to save. The end of the run counts too.");
  options.add("folder", folder, "A name inside `run.dir`. Each saver needs its own.").check([this] {
    if (folder.empty() || folder.starts_with('.') || folder.find('/') != std::string::npos) {
      throw InputError("expected a plain name; to use another disk, make that name a link");
    }
  });
  options.add("keep", keep, "How many of the newest checkpoints to keep.")
      .at_least(1)
      .formerly([this] { keep.emplace(); })
      .by_default("`2`, or all with `weights_only`");
  options.add("keep_every", keep_every, "Also keep every Nth save of the interval, as a milestone.")
      .at_least(1);
  options.add("best_metric", best_metric,
              "Also save whenever this evaluation metric, such as `loss`, is at its best, and keep "
              "that checkpoint.");
  options.add("best_evaluator", best_evaluator, "The evaluator whose metric counts.")
      .by_default("the first");
  options.add_choice("best_mode", best_mode, {"auto", "min", "max"}, detail::kBestModeHelp);
  options.add("weights_only", weights_only,
              "Leave out what only resuming needs, which is two thirds of the size.");
  options.review({"keep", "weights_only"}, [this](Review& review) {
    const bool is_in_recipe = !review.recipe().items.empty();
    if (is_in_recipe && !keep) keep = weights_only ? KeepCount() : KeepCount(2);
  });
}

CheckpointSaver::CheckpointSaver(const Options& options)
    : options_(validated(options)),
      regular_interval_(options.interval.with_defaults(
          {.checkpoint_events = true, .include_end_of_training = false})) {
  options_.interval = options_.interval.with_defaults({.checkpoint_events = true});
  set_name("checkpoint_saver");
}

void CheckpointSaver::init(const State& state, Control& /*control*/) {
  if (options_.best_metric) {
    best_.emplace(state, *options_.best_metric, options_.best_evaluator, options_.best_mode);
  } else if (judge_ != nullptr) {
    best_.emplace(state, *judge_);
  }
}

void CheckpointSaver::save_state(SavedState& saved) const {
  if (best_) best_->save_state(saved);
}

void CheckpointSaver::load_state(const SavedState& saved) {
  if (best_) best_->load_state(saved);
}

void CheckpointSaver::open(const State& state, const detail::SaverContext& context) {
  const std::int64_t now = state.timestamp().batch;
  const detail::CheckpointFolder& folder =
      folder_.emplace(state.run_dir() / options_.folder, context.run_id);
  pinned_ = context.pinned;
  run_best_by_ = context.best_by;
  is_save_pending_ = false;
  folder.remove_leftovers();

  const std::vector<StoredCheckpoint> own = folder.own_until(now);
  const detail::Manifest newest =
      own.empty() ? detail::Manifest{} : own.back().manifest.value_or(detail::Manifest{});
  interval_count_ = newest.interval_count;
  interval_batch_ = newest.on_interval ? std::optional(newest.batch) : std::nullopt;
  saved_batch_ = own.empty() ? std::nullopt : std::optional(newest.batch);

  saved_as_best_ = newest.best.has_value();
  if (best_) best_->recover(folder, context, now);
  // A kill may have come between the last write and its tidying.
  prune(folder, now);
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

  if (best_) best_->update(state);
  const bool is_best =
      best_ && best_->at(state.timestamp().batch) && !(has_this_batch && saved_as_best_);
  const bool on_interval = take_interval(state, point);
  const bool is_last = point.event == Event::FIT_END;
  // A run that stopped after its batch was saved is saved again, to record that it finished.
  is_save_pending_ = is_save_pending_ || is_best || on_interval || (is_last && has_this_batch);
  if (point.requested || (is_save_pending_ && (is_last || !state.progress().ending_since))) {
    save(state, point);
  }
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
  manifest.best_by = run_best_by_;
  if (best_) manifest.best = best_->at(batch);
  const std::chrono::duration<double> stall = std::chrono::steady_clock::now() - start;

  is_save_pending_ = false;
  saved_batch_ = batch;
  saved_as_best_ = manifest.best.has_value();
  writing_ = std::async(
      std::launch::async, [this, folder = *folder_, manifest, stall, now = state.timestamp(),
                           run_dir = state.run_dir(), snapshot = std::move(snapshot)]() mutable {
        const std::filesystem::path path = folder.commit(std::exchange(snapshot, {}), manifest);
        log::info("Saved {} (training waited {:.3f} s)", path.string(), stall.count());
        detail::add_to_history(run_dir, "save", now);
        prune(folder, manifest.batch);
        return WrittenCheckpoint{path, now, manifest.weights_only};
      });
}

void CheckpointSaver::prune(const detail::CheckpointFolder& folder, std::int64_t batch) const {
  const std::vector<StoredCheckpoint> own = folder.own_until(batch);
  if (own.empty()) return;
  folder.link("latest", own.back());
  const StoredCheckpoint* const best = best_ ? best_of(own, best_->measure()) : nullptr;
  if (best != nullptr) folder.link("best", *best);

  // After a switch to weights only, the last whole checkpoint is still the way to resume.
  const auto last_whole =
      std::ranges::find(own.rbegin(), own.rend(), false, &StoredCheckpoint::weights_only);
  const std::int64_t old =
      std::ssize(own) - options_.keep.value_or(KeepCount()).newest.value_or(std::ssize(own));
  for (std::int64_t i = 0; i < old; ++i) {
    const StoredCheckpoint& each = own[i];
    std::error_code nothing_pinned;
    // Also the best by a measure that the recipe no longer names.
    const bool is_best = score_of(each) != nullptr && best_of(own, *score_of(each)) == &each;
    const bool kept = is_best || is_milestone(each) || !detail::holders_of(each.path).empty() ||
                      (last_whole != own.rend() && &each == &*last_whole) ||
                      std::filesystem::equivalent(each.path, pinned_, nothing_pinned);
    if (!kept) folder.remove(each);
  }
}

void CheckpointSaver::wait() {
  if (writing_.valid()) written_ = writing_.get();
}

}  // namespace tactus
