#pragma once

#include <cstdint>
#include <optional>

#include "tactus/core/event.h"
#include "tactus/core/time.h"
#include "tactus/core/timestamp.h"

namespace tactus {

/// Where a run stands and how long it is. Intervals and schedules are pure functions of this, so
/// they have no state to save.
struct Progress {
  Time max_duration = 1;
  /// The first epoch's length.
  std::optional<std::int64_t> batches_per_epoch;
  std::optional<std::int64_t> epochs_per_iteration;
  /// Set if algorithms vary the samples in a batch. Epochs are then measured in these.
  std::optional<std::int64_t> samples_per_epoch;
  /// False if the batches come from a source that has none.
  bool has_epochs = true;
  /// False if a source makes the batches, whose tokens are then not known beforehand.
  bool has_tokens_of_data = true;

  Timestamp now;
  /// The clock before the latest batch.
  Timestamp before;
  /// The clock once any epoch and iteration that the latest batch completes have been counted.
  Timestamp after;
  /// The first event at which it was known that no batch follows.
  std::optional<Event> ending_since;

  /// Counts a batch. `now` takes the epoch and iteration later, at their own events.
  void advance(std::int64_t samples, std::int64_t tokens, std::chrono::nanoseconds elapsed,
               bool completes_epoch);
  /// Whether an event from BATCH_END to FIT_END can follow the latest batch. An epoch's or an
  /// iteration's can only if the batch completes it.
  bool emits(Event closing) const;
  bool reached_max_duration() const { return after.get(max_duration.unit()) >= max_duration; }
  /// Whether the run's length is Time::forever(), of which no `dur` can be taken.
  bool is_endless() const;

  /// Turns a `dur` into the run's own unit, or into batches (samples, if their number
  /// varies) for a run given in epochs or iterations. Other times are returned as they are, but
  /// epochs or iterations in a run that has none are an InputError.
  Time resolve(Time span) const;
  /// How many times `span` has passed, with parts of an epoch counted. Infinite for a zero span.
  double fraction_of(Time span) const;
  /// The same since an earlier reading of the clock.
  double spans_since(const Timestamp& then, Time span) const;
  /// The same since the run was `mark` long, and negative until then. If the two differ in their
  /// units, this goes by the pace so far.
  double spans_after(Time mark, Time span) const;
  /// 0 until the run is `start` long and 1 from `end` on, rising steadily in between.
  double share_between(Time start, Time end) const;
};

}  // namespace tactus
