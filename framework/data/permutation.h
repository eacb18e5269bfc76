#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "tactus/core/random.h"

namespace tactus::detail {

/// A random order of [0, size) that is computed, not stored, so any place in it costs the same.
/// It is a Feistel network on the next even power of two, repeated until the result is in range.
class Permutation {
 public:
  Permutation(std::int64_t size, RandomKey key)
      : size_(size), half_bits_((std::bit_width(size_) + 1) / 2), key_(key) {}

  /// `position` must be in [0, size).
  std::int64_t operator[](std::int64_t position) const {
    std::uint64_t value = scrambled(position);
    while (value >= size_) value = scrambled(value);
    return static_cast<std::int64_t>(value);
  }

 private:
  std::uint64_t scrambled(std::uint64_t value) const {
    constexpr int kRounds = 8;
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    std::uint64_t left = value >> half_bits_;
    std::uint64_t right = value & mask;
    for (int round = 0; round < kRounds; ++round) {
      left = std::exchange(right, (left + key_[round][right].bits()) & mask);
    }
    return (left << half_bits_) | right;
  }

  std::uint64_t size_;
  int half_bits_;
  RandomKey key_;
};

}  // namespace tactus::detail
