#pragma once

#include <chrono>
#include <cstdint>

#include "tactus/core/time.h"

namespace tactus {

/// A reading of the training clock: how much has been completed, in every unit.
struct Timestamp {
  std::int64_t iteration = 0;
  std::int64_t epoch = 0;
  std::int64_t batch = 0;
  std::int64_t sample = 0;
  std::int64_t token = 0;
  std::int64_t epoch_in_iteration = 0;
  std::int64_t batch_in_epoch = 0;
  std::int64_t sample_in_epoch = 0;
  std::int64_t token_in_epoch = 0;
  /// Time spent training, without evaluation or the time between runs.
  std::chrono::nanoseconds wall_time{};

  /// The total in one unit. A timestamp does not know the run's length, so `dur` is an error.
  Time get(TimeUnit unit) const;
  double seconds() const { return std::chrono::duration<double>(wall_time).count(); }

  [[nodiscard]] Timestamp after_batch(std::int64_t samples, std::int64_t tokens,
                                      std::chrono::nanoseconds elapsed = {}) const;
  [[nodiscard]] Timestamp after_epoch() const;
  [[nodiscard]] Timestamp after_iteration() const;

  bool operator==(const Timestamp&) const = default;
};

}  // namespace tactus
