#pragma once

#include <cstdint>
#include <vector>

#include "ops/interception/interception.h"
#include "tactus/core/random.h"

namespace at {
class Tensor;
}

namespace tactus::ops {

/// While it lives, LibTorch's own dropout on this thread goes by the keys of a pass's samples, as
/// Tactus's does. So a sample loses the same elements however its batch is split.
class SampleDropout {
 public:
  /// `offsets` are those of a Batch, and may be empty.
  SampleDropout(std::vector<RandomKey> samples, std::vector<std::int64_t> offsets);
  /// Leaves dropout to the generator again, within a pass.
  SampleDropout() : SampleDropout({}, {}) {}
  SampleDropout(const SampleDropout&) = delete;
  SampleDropout& operator=(const SampleDropout&) = delete;
  ~SampleDropout();

  /// For the next use of dropout, 0 or 1 / (1 - rate) for each element of `like`. It is undefined
  /// if none of the dimensions of `like` is that of the samples.
  at::Tensor next_factors(const at::Tensor& like, double rate);

 private:
  std::vector<RandomKey> token_keys() const;

  Interception interception_;
  std::vector<RandomKey> samples_;
  std::vector<std::int64_t> offsets_;
  std::uint64_t uses_ = 0;
  SampleDropout* outer_;
};

}  // namespace tactus::ops
