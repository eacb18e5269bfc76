#include "train/state/run_clock.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/train/saved_state.h"

namespace tactus::detail {
namespace {

Event event_named(const std::string& name) {
  for (std::size_t index = 0; index < kEventCount; ++index) {
    if (to_string(static_cast<Event>(index)) == name) return static_cast<Event>(index);
  }
  throw InputError(std::format("the checkpoint names the unknown event \"{}\"", name));
}

}  // namespace

Progress RunClock::for_schedule() const {
  Progress progress = progress_;
  progress.now.batch -= schedule_lag_;
  return progress;
}

void RunClock::plan_batch(std::int64_t samples, std::int64_t tokens, bool completes_epoch) {
  planned_ = progress_;
  planned_.advance(samples, tokens, {}, completes_epoch);
  if (planned_.reached_max_duration()) planned_.ending_since = Event::BATCH_END;
}

void RunClock::count_batch(std::int64_t samples, std::int64_t tokens,
                           std::chrono::nanoseconds elapsed, bool completes_epoch) {
  progress_.advance(samples, tokens, elapsed, completes_epoch);
  position_ = Event::AFTER_TRAIN_BATCH;
}

void RunClock::count_span(Event end) {
  if (end == Event::EPOCH_END) progress_.now = progress_.now.after_epoch();
  if (end == Event::ITERATION_END) progress_.now = progress_.now.after_iteration();
}

void RunClock::note_ending(Event next) {
  if (!progress_.ending_since) progress_.ending_since = next;
}

void RunClock::take_over(const Timestamp& now, std::int64_t schedule_lag) {
  progress_.before = progress_.now = progress_.after = now;
  position_ = Event::ITERATION_CHECKPOINT;
  schedule_lag_ = schedule_lag;
  awaits_batch_ = false;
  forget_ending();
}

void RunClock::fit_to_epoch_of(std::int64_t samples) {
  if (progress_.after.sample_in_epoch < samples) return;
  progress_.now.sample_in_epoch = progress_.after.sample_in_epoch = 0;
}

void RunClock::save(nlohmann::json& saved) const {
  saved["max_duration"] = progress_.max_duration.to_string();
  saved["clock"] = {
      {"now", progress_.now}, {"before", progress_.before}, {"after", progress_.after}};
  saved["position"] = to_string(position_);
  saved["ending_since"] = nullptr;
  if (progress_.ending_since) saved["ending_since"] = to_string(*progress_.ending_since);
  saved["schedule_lag"] = schedule_lag_;
  if (awaits_batch_) saved["awaits_batch"] = true;
}

void RunClock::load(const nlohmann::json& saved) {
  load_time(saved);
  if (goes_on_without_length(saved)) set_length(Time::forever());
  position_ = event_named(saved.at("position"));
  schedule_lag_ = saved.value("schedule_lag", std::int64_t{0});
  awaits_batch_ = saved.value("awaits_batch", false);
  forget_ending();
  if (!saved.at("ending_since").is_null()) note_ending(event_named(saved.at("ending_since")));
}

void RunClock::load_time(const nlohmann::json& saved) {
  saved.at("clock").at("now").get_to(progress_.now);
  saved.at("clock").at("before").get_to(progress_.before);
  saved.at("clock").at("after").get_to(progress_.after);
}

bool RunClock::has_length_of(const nlohmann::json& saved) const {
  return saved.at("max_duration") == progress_.max_duration.to_string() ||
         goes_on_without_length(saved);
}

bool RunClock::goes_on_without_length(const nlohmann::json& saved) const {
  return !is_length_given_ && saved.at("max_duration") == Time::forever().to_string();
}

}  // namespace tactus::detail
