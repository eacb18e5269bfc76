#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// GELU(x + bias), in its exact form and the type of x. x: [rows, columns], bias: [columns] or
/// undefined.
at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias);

/// GELU(a) × b, where a and b are the left and right halves of x + bias.
/// x: [rows, 2 × columns], bias: [2 × columns] or undefined. Returns [rows, columns].
at::Tensor bias_geglu(const at::Tensor& x, const at::Tensor& bias);

}  // namespace tactus::ops
