#pragma once

#include <cstdint>

namespace tactus {

/// How much goes into a batch: a number of samples, or a budget of tokens.
struct BatchSize {
  BatchSize(std::int64_t samples) : count(samples) {}
  /// As many samples as fit in `budget` tokens, and at least one.
  static BatchSize tokens(std::int64_t budget) {
    BatchSize size(budget);
    size.in_tokens = true;
    return size;
  }

  std::int64_t count;
  bool in_tokens = false;
};

}  // namespace tactus
