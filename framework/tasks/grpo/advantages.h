#pragma once

#include <span>
#include <vector>

#include "tactus/tasks/grpo.h"

namespace tactus::tasks {

/// Of two or more rewards. If they are equal, the mean is exactly that and the deviation exactly 0.
struct RewardSpread {
  explicit RewardSpread(std::span<const double> rewards);

  double mean;
  /// With Bessel's correction.
  double deviation = 0;
};

/// How much better each answer is than the others of its group, which are next to it.
std::vector<double> advantages_of(std::span<const double> rewards, std::int64_t group_size,
                                  RewardScaling scaling);

}  // namespace tactus::tasks
