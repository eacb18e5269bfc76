#include "tactus/core/progress.h"

#include <algorithm>
#include <format>
#include <limits>

#include "tactus/core/errors.h"

namespace tactus {
namespace {

double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<std::int64_t>::max()
                                                : product;
}

// A reading in one unit, with parts of an epoch counted.
double position_of(const Timestamp& at, TimeUnit unit, const Progress& run) {
  double part_of_epoch = 0;
  if (run.samples_per_epoch) {
    part_of_epoch = ratio(at.sample_in_epoch, *run.samples_per_epoch);
  } else if (run.batches_per_epoch) {
    part_of_epoch = std::min(1.0, ratio(at.batch_in_epoch, *run.batches_per_epoch));
  }
  const auto whole = static_cast<double>(at.get(unit).count());
  if (unit == TimeUnit::Epoch) return whole + part_of_epoch;
  if (unit != TimeUnit::Iteration || !run.epochs_per_iteration) return whole;
  return whole + ((static_cast<double>(at.epoch_in_iteration) + part_of_epoch) /
                  static_cast<double>(*run.epochs_per_iteration));
}

}  // namespace

void Progress::advance(std::int64_t samples, std::int64_t tokens, std::chrono::nanoseconds elapsed,
                       bool completes_epoch) {
  before = now;
  now = now.after_batch(samples, tokens, elapsed);
  after = completes_epoch ? now.after_epoch() : now;
  if (epochs_per_iteration && completes_epoch &&
      after.epoch_in_iteration >= *epochs_per_iteration) {
    after = after.after_iteration();
  }
}

bool Progress::emits(Event closing) const {
  switch (closing) {
    case Event::EPOCH_END:
    case Event::EPOCH_CHECKPOINT:
      return after.epoch > before.epoch;
    case Event::ITERATION_END:
    case Event::ITERATION_CHECKPOINT:
      return after.iteration > before.iteration;
    default:
      return true;
  }
}

bool Progress::is_endless() const {
  return max_duration.unit() == TimeUnit::Batch && max_duration == Time::forever();
}

Time Progress::resolve(Time span) const {
  if (!has_epochs && span.unit() <= TimeUnit::Epoch && span.count() > 0) {
    throw InputError(
        std::format("{} needs epochs, and the batch source has none; use ba, sp, tok or wall time",
                    span.to_string()));
  }
  if (span.unit() != TimeUnit::Duration) return span;
  if (is_endless() && span.count() > 0) {
    throw InputError(
        std::format("{} is a share of the run, whose length is not known; give train.max_duration, "
                    "or use ba, sp, tok or wall time",
                    span.to_string()));
  }
  const TimeUnit unit = max_duration.unit();
  if (unit != TimeUnit::Epoch && unit != TimeUnit::Iteration) return span.of(max_duration);

  const std::optional<std::int64_t> epochs_each =
      unit == TimeUnit::Epoch ? 1 : epochs_per_iteration;
  if (!batches_per_epoch || !epochs_each) {
    throw InputError(std::format("cannot take {} of {}: its length in batches is unknown",
                                 span.to_string(), max_duration.to_string()));
  }
  const std::int64_t epochs = saturating_product(max_duration.count(), *epochs_each);
  if (samples_per_epoch) {
    return span.of({saturating_product(epochs, *samples_per_epoch), TimeUnit::Sample});
  }
  return span.of({saturating_product(epochs, *batches_per_epoch), TimeUnit::Batch});
}

double Progress::fraction_of(Time span) const { return spans_since({}, span); }

double Progress::spans_since(const Timestamp& then, Time span) const {
  span = resolve(span);
  if (span.count() == 0) return std::numeric_limits<double>::infinity();
  return (position_of(now, span.unit(), *this) - position_of(then, span.unit(), *this)) /
         static_cast<double>(span.count());
}

double Progress::spans_after(Time mark, Time span) const {
  mark = resolve(mark);
  span = resolve(span);
  const double spans = fraction_of(span);
  if (mark.unit() == span.unit()) return spans - ratio(mark.count(), span.count());
  const double marks = fraction_of(mark);
  return marks > 0 ? spans - (spans / marks) : -std::numeric_limits<double>::infinity();
}

double Progress::share_between(Time start, Time end) const {
  const double starts = fraction_of(start);
  const double ends = fraction_of(end);
  if (starts < 1) return 0;
  if (ends >= 1) return 1;
  const double start_share = ends / starts;
  return (ends - start_share) / (1 - start_share);
}

}  // namespace tactus
