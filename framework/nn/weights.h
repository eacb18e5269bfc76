#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

namespace tactus::nn {

/// How new weight matrices are drawn: from a normal distribution around 0.
struct Initializer {
  double deviation = 0.02;
  /// In deviations. Without it the distribution is not truncated.
  std::optional<double> cutoff;
  /// On the meta device, weights have shapes and no memory.
  c10::DeviceType device = c10::kCPU;
  /// The weights will all be overwritten, so none is drawn.
  bool is_skipped = false;

  at::Tensor matrix(std::int64_t rows, std::int64_t columns) const;
};

/// When a weight that is no longer trained is held in bf16. Products keep the run's precision.
enum class Narrowing : std::uint8_t { IfExact, Always, Never };

/// Stops training a parameter.
void freeze_weight(const at::Tensor& weight, Narrowing narrowing);

}  // namespace tactus::nn
