#include "tactus/train/interval.h"

#include <algorithm>
#include <array>

namespace tactus {
namespace {

bool fires_after_latest_batch(const IntervalScheduler& scheduler, const Progress& progress) {
  constexpr std::array kEnds = {Event::BATCH_END, Event::EPOCH_END, Event::ITERATION_END};
  return std::ranges::any_of(kEnds, [&](Event end) { return scheduler.fires(progress, end); });
}

}  // namespace

Interval::Interval(Time every, const IntervalOptions& options)
    : is_due_([scheduler = IntervalScheduler(every, options)](const State& state, Event event) {
        return scheduler.fires(state.progress(), event);
      }),
      every_(every),
      includes_end_(options.include_end_of_training) {}

bool Interval::includes_step(const State& state, Event event) const {
  if (!every_) return is_due_(state, event);
  const IntervalScheduler scheduler(*every_, {.include_end_of_training = includes_end_});
  const bool by_wall_time = state.progress().resolve(*every_).unit() == TimeUnit::WallTime;
  const bool looks_ahead = event < Event::BATCH_END && !by_wall_time;
  return fires_after_latest_batch(scheduler,
                                  looks_ahead ? state.planned_progress() : state.progress());
}

Interval Interval::with_defaults(const IntervalOptions& options) const {
  return every_ && !has_options_ ? Interval(*every_, options) : *this;
}

namespace detail {

template <>
std::string OptionType<Interval>::name() {
  return "time";
}
template <>
Interval OptionType<Interval>::read(const Value& value) {
  return OptionType<Time>::read(value);
}
template <>
std::optional<Value> OptionType<Interval>::write(const Interval& field) {
  return OptionType<std::optional<Time>>::write(field.every());
}

}  // namespace detail
}  // namespace tactus
