#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// The result of the fused cross-entropy.
struct CrossEntropy {
  at::Tensor loss;     ///< the sum over the rows
  at::Tensor correct;  ///< bool [rows]: whether no logit exceeds the target's
};

/// The cross-entropy of the logits x × weightᵀ + bias, which are made and used a tile of rows at
/// a time. Only the reference holds them whole.
/// x: [rows, in], weight: [classes, in], bias: [classes] or undefined, targets: int64 [rows].
/// `smoothing` is the share of each target that is spread evenly over all classes.
/// row_weights: fp32 [rows], or undefined for all 1.
CrossEntropy linear_cross_entropy(const at::Tensor& x, const at::Tensor& weight,
                                  const at::Tensor& bias, const at::Tensor& targets,
                                  double smoothing = 0, const at::Tensor& row_weights = {});

}  // namespace tactus::ops
