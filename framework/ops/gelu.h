#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// GELU(x + bias), in its exact form. x: [rows, columns], bias: [columns].
at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias);

}  // namespace tactus::ops
