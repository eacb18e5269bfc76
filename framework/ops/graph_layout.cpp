#include "ops/graph_layout.h"

#include <algorithm>
#include <bit>

namespace tactus::ops {
namespace {

// The side of flash attention's tiles.
constexpr std::int64_t kLeastStep = 128;

// Rounds up to four significant bits.
std::int64_t token_bucket(std::int64_t tokens) {
  const auto top = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(tokens)));
  const std::int64_t step = std::max(top / 8, kLeastStep);
  return (tokens + step - 1) / step * step;
}

std::int64_t power_of_two_from(std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

}  // namespace

GraphLayout::GraphLayout(const Sequences& sequences)
    : tokens(token_bucket(sequences.offsets().back())),
      longest(power_of_two_from(std::max(sequences.longest(), kLeastStep))),
      offsets(sequences.offsets().begin(), sequences.offsets().end()) {
  // Room for the most that this bucket can add, so that the count depends on the bucket alone.
  const std::int64_t fillers = (tokens / 8 / longest) + 1;
  const std::int64_t count = power_of_two_from(std::ssize(sequences.lengths())) + fillers;
  while (std::ssize(offsets) <= count) {
    offsets.push_back(static_cast<std::int32_t>(std::min(offsets.back() + longest, tokens)));
  }
}

}  // namespace tactus::ops
