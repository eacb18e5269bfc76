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

Time Progress::resolve(Time span) const {
  if (span.unit() != TimeUnit::Duration) return span;
  const TimeUnit unit = max_duration.unit();
  if (unit != TimeUnit::Epoch && unit != TimeUnit::Iteration) return span.of(max_duration);

  const std::optional<std::int64_t> epochs_each =
      unit == TimeUnit::Epoch ? 1 : epochs_per_iteration;
  if (!batches_per_epoch || !epochs_each) {
    throw InputError(std::format("cannot take {} of {}: its length in batches is unknown",
                                 span.to_string(), max_duration.to_string()));
  }
  const std::int64_t epochs = saturating_product(max_duration.count(), *epochs_each);
  return span.of({saturating_product(epochs, *batches_per_epoch), TimeUnit::Batch});
}

double Progress::fraction_of(Time span) const {
  span = resolve(span);
  if (span.count() == 0) return std::numeric_limits<double>::infinity();

  const double part_of_epoch =
      batches_per_epoch ? std::min(1.0, ratio(now.batch_in_epoch, *batches_per_epoch)) : 0.0;
  double position = static_cast<double>(now.get(span.unit()).count());
  if (span.unit() == TimeUnit::Epoch) {
    position += part_of_epoch;
  } else if (span.unit() == TimeUnit::Iteration && epochs_per_iteration) {
    position += (static_cast<double>(now.epoch_in_iteration) + part_of_epoch) /
                static_cast<double>(*epochs_per_iteration);
  }
  return position / static_cast<double>(span.count());
}

}  // namespace tactus
