#pragma once

#include <cstdint>
#include <optional>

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

  bool operator==(const BatchSize&) const = default;

  std::int64_t count;
  bool in_tokens = false;
};

/// What algorithms decide about a training batch before it is loaded.
struct BatchShape {
  BatchSize size;
  /// Longer samples are cut to this many tokens. See Dataset::keeps_last_token().
  std::optional<std::int64_t> max_length;
  /// For a model that masks tokens, in place of its own rate.
  std::optional<double> mask_probability;
  /// Images are made with this share of their usual height and width.
  double image_scale = 1;

  bool operator==(const BatchShape&) const = default;
};

}  // namespace tactus
