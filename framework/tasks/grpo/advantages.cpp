#include "tasks/grpo/advantages.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tactus::tasks {

RewardSpread::RewardSpread(std::span<const double> rewards) : mean(rewards.front()) {
  if (std::ranges::count(rewards, mean) == std::ssize(rewards)) return;
  const auto count = static_cast<double>(rewards.size());
  mean = std::accumulate(rewards.begin(), rewards.end(), 0.0) / count;
  double squares = 0;
  for (const double reward : rewards) squares += (reward - mean) * (reward - mean);
  deviation = std::sqrt(squares / (count - 1));
}

std::vector<double> advantages_of(std::span<const double> rewards, std::int64_t group_size,
                                  RewardScaling scaling) {
  constexpr double kAddedDeviation = 1e-4;
  const RewardSpread of_batch(rewards);
  std::vector<double> advantages;
  for (std::int64_t first = 0; first < std::ssize(rewards); first += group_size) {
    const std::span<const double> group = rewards.subspan(first, group_size);
    const RewardSpread own(group);
    const double deviation = scaling == RewardScaling::Batch ? of_batch.deviation : own.deviation;
    const double scale = scaling == RewardScaling::None ? 1 : deviation + kAddedDeviation;
    for (const double reward : group) advantages.push_back((reward - own.mean) / scale);
  }
  return advantages;
}

}  // namespace tactus::tasks
