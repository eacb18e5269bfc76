#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace tactus::tasks {

/// What the processors of a generation config do to a step's logits. That follows from the ids so
/// far, so the host works it out and the device applies it. A place is row × words + id.
struct LogitEdits {
  std::int64_t words = 0;
  // In the order in which they apply.
  std::vector<std::int64_t> biased;
  std::vector<float> biases;
  /// Each place once.
  std::vector<std::int64_t> penalized;
  float penalty = 1;
  /// These rows keep only the `forced` places, which become 0.
  std::vector<std::int64_t> forced_rows, forced;
  std::vector<std::int64_t> ruled_out;

  /// To contiguous fp32 [rows, words] on any device, for which the host does not wait.
  void apply(const at::Tensor& logits) const;
};

}  // namespace tactus::tasks
