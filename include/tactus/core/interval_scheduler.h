#pragma once

#include <optional>
#include <set>

#include "tactus/core/event.h"
#include "tactus/core/progress.h"
#include "tactus/core/time.h"

namespace tactus {

/// At which events an Interval fires.
struct IntervalOptions {
  /// Fire at the *_CHECKPOINT events, which follow evaluation, and not at the *_END events.
  bool checkpoint_events = false;
  /// Also fire, once, when training ends.
  bool include_end_of_training = true;
  /// The events at which that last firing may happen. By default these are the batch, epoch and
  /// iteration events chosen above, and FIT_END.
  std::optional<std::set<Event>> final_events;
};

/// Decides when "every N" is due: whenever a step of the clock passes a multiple of N. It fires at
/// most once for each batch, and never if N is zero.
class IntervalScheduler {
 public:
  explicit IntervalScheduler(Time every, const IntervalOptions& options = {});

  bool fires(const Progress& progress, Event event) const;

 private:
  std::optional<Event> first_final_event(const Progress& progress) const;

  Time every_;
  Event own_event_;
  std::set<Event> final_events_;
};

}  // namespace tactus
