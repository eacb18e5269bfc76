#include "tactus/core/timestamp.h"

#include "tactus/core/errors.h"

namespace tactus {

Time Timestamp::get(TimeUnit unit) const {
  switch (unit) {
    case TimeUnit::Iteration:
      return {iteration, unit};
    case TimeUnit::Epoch:
      return {epoch, unit};
    case TimeUnit::Batch:
      return {batch, unit};
    case TimeUnit::Sample:
      return {sample, unit};
    case TimeUnit::Token:
      return {token, unit};
    case TimeUnit::WallTime:
      return wall_time;
    case TimeUnit::Duration:
      break;
  }
  throw InputError("a timestamp has no reading in dur; use Progress::fraction_of");
}

Timestamp Timestamp::after_batch(std::int64_t samples, std::int64_t tokens,
                                 std::chrono::nanoseconds elapsed) const {
  Timestamp next = *this;
  ++next.batch;
  ++next.batch_in_epoch;
  next.sample += samples;
  next.sample_in_epoch += samples;
  next.token += tokens;
  next.token_in_epoch += tokens;
  next.wall_time += elapsed;
  return next;
}

Timestamp Timestamp::after_epoch() const {
  Timestamp next = *this;
  ++next.epoch;
  ++next.epoch_in_iteration;
  next.batch_in_epoch = next.sample_in_epoch = next.token_in_epoch = 0;
  return next;
}

Timestamp Timestamp::after_iteration() const {
  Timestamp next = *this;
  ++next.iteration;
  next.epoch_in_iteration = 0;
  return next;
}

}  // namespace tactus
