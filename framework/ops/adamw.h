#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace tactus::ops {

struct AdamWStep {
  std::int64_t number;  ///< 1 for the first update of this tensor
  double lr;
  double beta1;
  double beta2;
  double epsilon;
  /// The share of itself that the weight loses first: for AdamW, lr × weight_decay.
  double shrinkage;
  /// Multiplies the gradient on the way in, so that clipping needs no pass of its own.
  double gradient_scale = 1;
  bool bias_correction = true;
};

/// Updates a weight and its two moments in place, as torch.optim.AdamW does.
void adamw(const at::Tensor& weight, const at::Tensor& gradient, const at::Tensor& mean,
           const at::Tensor& variance, const AdamWStep& step);

/// The square of a tensor's L2 norm.
double sum_of_squares(const at::Tensor& tensor);
/// The same for each of several, as doubles on their device. The host does not wait for it.
at::Tensor squared_norms(const std::vector<at::Tensor>& tensors, c10::Device device);

}  // namespace tactus::ops
