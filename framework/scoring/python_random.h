#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace tactus::detail {

/// Draws what Python's random.Random(seed) draws, so that a benchmark has lm-eval's examples.
class PythonRandom {
 public:
  explicit PythonRandom(std::uint32_t seed);

  /// sample(range(size), count)
  std::vector<std::size_t> sample(std::size_t size, std::size_t count);

 private:
  std::size_t below(std::size_t bound);

  std::mt19937 twister_;
};

}  // namespace tactus::detail
