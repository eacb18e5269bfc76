#pragma once

#include <ATen/core/Tensor.h>

#include <nlohmann/json_fwd.hpp>

#include "tactus/optim/loss_scaler_options.h"

namespace tactus::detail {

/// Multiplies the loss so that small gradients survive fp16, by as much as does not overflow. It
/// lives on the device, so the host never waits for it.
class LossScaler {
 public:
  /// At this scale, a gradient that is not finite is the model's own doing.
  static constexpr double kLeastScale = 1;

  LossScaler(const LossScalerOptions& options, c10::Device device);

  const at::Tensor& scale() const { return scale_; }
  /// Backs off if only the gradient is not finite, and grows after enough steps in which both are.
  void update(const at::Tensor& loss, const at::Tensor& gradient_norm);

  nlohmann::json to_json() const;
  void load(const nlohmann::json& saved);

 private:
  LossScalerOptions options_;
  at::Tensor scale_;
  at::Tensor good_steps_;
};

}  // namespace tactus::detail
