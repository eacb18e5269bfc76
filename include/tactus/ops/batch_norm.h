#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// The tensors are [channels], in fp32.
struct BatchNormState {
  at::Tensor weight, bias;
  /// Training moves these towards the batch's statistics, and evaluation uses them instead.
  at::Tensor running_mean, running_var;
  bool is_training = false;
  double momentum = 0.1;
  double epsilon = 1e-5;
};

/// The steps after the normalisation. Each may be left out.
struct BatchNormEpilogue {
  at::Tensor residual;  ///< of the shape of x
  bool relu = false;
};

/// ReLU(BatchNorm(x) + residual), in the type of x. x: [samples, channels, height, width], which is
/// fastest with the channels last in memory. A batch with one value for each channel has no
/// variance, and is normalised as in evaluation.
at::Tensor batch_norm(const at::Tensor& x, const BatchNormState& state,
                      const BatchNormEpilogue& epilogue = {});

}  // namespace tactus::ops
