#include "tactus/train/interval.h"

namespace tactus {

Interval::Interval(Time every, const IntervalOptions& options)
    : is_due_([scheduler = IntervalScheduler(every, options)](const State& state, Event event) {
        return scheduler.fires(state.progress(), event);
      }),
      every_(every) {}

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
