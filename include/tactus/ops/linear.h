#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// x × weightᵀ + bias. x: [rows, in], weight: [out, in], bias: [out] or undefined.
/// The weight may be in bf16, whatever the precision of the matmul.
at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias = {});

/// Several such matmuls of one x, side by side. There is a bias for each weight, or none.
/// Weights that are neighbouring rows of one storage are one matmul on a GPU.
at::Tensor stacked_linear(const at::Tensor& x, at::TensorList weights, at::TensorList biases = {});

}  // namespace tactus::ops
