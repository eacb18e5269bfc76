#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/ops/layer_norm.h"

namespace tactus::ops {

/// x ÷ √(mean(x²) + epsilon) × weight, by rows, in the type of x. It computes in at least fp32.
/// x: [rows, columns], weight: [columns].
at::Tensor rms_norm(const at::Tensor& x, const at::Tensor& weight, double epsilon);

/// The step between two halves of a pre-norm model: `stream` is x + residual, in at least fp32, and
/// `for_products` is its rms_norm(), in the type of x.
Forked add_rms_norm(const at::Tensor& x, const at::Tensor& residual, const at::Tensor& weight,
                    double epsilon);

}  // namespace tactus::ops
