#pragma once

#include <cstdint>

namespace tactus {

/// An address in the run's randomness. A key yields child keys and numbers, and has no state: the
/// same path from the same seed gives the same number, whatever was drawn before or elsewhere.
///
///     RandomKey(seed)[epoch][sample][position].uniform()
class RandomKey {
 public:
  constexpr explicit RandomKey(std::uint64_t seed) : bits_(seed) {}

  [[nodiscard]] constexpr RandomKey operator[](std::uint64_t index) const {
    return RandomKey(mix(mix(bits_ + kGoldenRatio) + index));
  }

  constexpr std::uint64_t bits() const { return bits_; }
  /// Uniform in [0, 1).
  constexpr double uniform() const { return static_cast<double>(bits_ >> 11) * 0x1p-53; }
  /// Uniform in [0, bound).
  constexpr std::int64_t below(std::int64_t bound) const {
    return static_cast<std::int64_t>(bits_ % static_cast<std::uint64_t>(bound));
  }

  bool operator==(const RandomKey&) const = default;

 private:
  static constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  // The output function of SplitMix64.
  static constexpr std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t bits_;
};

}  // namespace tactus
