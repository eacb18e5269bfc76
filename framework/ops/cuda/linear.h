#pragma once

#include <ATen/core/Tensor.h>

#include "ops/cuda/adapters.h"

// The GPU's side of ops::stacked_linear() and ops::adapted_linear().
namespace tactus::ops::cuda {

/// Whether linear() applies: autocast is on or the weights are frozen, and the widths fit. The last
/// weight may have any number of rows.
bool takes_linear(const at::Tensor& x, at::TensorList weights, at::TensorList biases);

/// The result has columns of zeros at its end, up to the padded_width().
at::Tensor linear(const at::Tensor& x, at::TensorList weights, at::TensorList biases,
                  Updates updates);

}  // namespace tactus::ops::cuda
