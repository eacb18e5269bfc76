#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <utility>

#include "tactus/config/option_types.h"
#include "tactus/core/interval_scheduler.h"
#include "tactus/train/state.h"

namespace tactus {

/// When something periodic is due: every so often, or whenever a function says so.
///
///     Interval("100ba")
///     Interval("1ep", {.include_end_of_training = false})
///     Interval([](const State& state, Event event) { return ...; })
class Interval {
 public:
  template <std::convertible_to<Time> Every>
  Interval(Every every) : Interval(Time(every), {}) {
    has_options_ = false;
  }
  Interval(Time every, const IntervalOptions& options);
  template <class Function>
    requires(!std::same_as<Function, Interval> && std::predicate<Function&, const State&, Event>)
  Interval(Function is_due) : is_due_(std::move(is_due)) {}

  bool operator()(const State& state, Event event) const { return is_due_(state, event); }

  /// Whether it is due with the current batch, at whichever *_END. This can be asked from
  /// BATCH_START to BATCH_END, for work that belongs to the step. Wall time cannot be foreseen, so
  /// before the step it picks the batch after the one that passed it. A function is simply called.
  bool includes_step(const State& state, Event event) const;

  /// Empty for a function.
  const std::optional<Time>& every() const { return every_; }
  /// The same interval with these options, unless it was given its own.
  Interval with_defaults(const IntervalOptions& options) const;

 private:
  std::function<bool(const State&, Event)> is_due_;
  std::optional<Time> every_;
  bool has_options_ = true;
  bool includes_end_ = true;
};

namespace detail {
TACTUS_DECLARE_OPTION_TYPE(Interval);
}

}  // namespace tactus
