#include "tactus/core/interval_scheduler.h"

#include <format>

#include "tactus/core/errors.h"

namespace tactus {
namespace {

Event event_for(TimeUnit unit, bool checkpoint) {
  switch (unit) {
    case TimeUnit::Iteration:
      return checkpoint ? Event::ITERATION_CHECKPOINT : Event::ITERATION_END;
    case TimeUnit::Epoch:
      return checkpoint ? Event::EPOCH_CHECKPOINT : Event::EPOCH_END;
    default:
      return checkpoint ? Event::BATCH_CHECKPOINT : Event::BATCH_END;
  }
}

}  // namespace

IntervalScheduler::IntervalScheduler(Time every, const IntervalOptions& options)
    : every_(every), own_event_(event_for(every.unit(), options.checkpoint_events)) {
  if (!options.include_end_of_training) return;
  final_events_ = options.final_events.value_or(
      std::set{event_for(TimeUnit::Batch, options.checkpoint_events),
               event_for(TimeUnit::Epoch, options.checkpoint_events),
               event_for(TimeUnit::Iteration, options.checkpoint_events), Event::FIT_END});
  for (const Event event : final_events_) {
    if (event < Event::BATCH_END || event > Event::FIT_END) {
      throw InputError(std::format("{} cannot be a final event: it does not follow the last batch",
                                   to_string(event)));
    }
  }
}

bool IntervalScheduler::fires(const Progress& progress, Event event) const {
  const Time every = progress.resolve(every_);
  if (every.count() == 0) return false;
  const auto multiples = [&](const Timestamp& at) {
    return at.get(every.unit()).count() / every.count();
  };
  if (multiples(progress.before) != multiples(progress.after)) return event == own_event_;
  return event == first_final_event(progress);
}

std::optional<Event> IntervalScheduler::first_final_event(const Progress& progress) const {
  if (!progress.ending_since) return std::nullopt;
  for (const Event event : final_events_) {
    if (event >= *progress.ending_since && progress.emits(event)) return event;
  }
  return std::nullopt;
}

}  // namespace tactus
