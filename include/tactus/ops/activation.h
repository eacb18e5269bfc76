#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/ops/nonlinearity.h"

namespace tactus::ops {

/// The nonlinearity of x + bias, in the type of x. x: [rows, columns], bias: [columns] or
/// undefined. A gated one gives f(a) × b, where a and b are the left and right halves of x + bias.
at::Tensor activate(const at::Tensor& x, const at::Tensor& bias, Nonlinearity kind);

inline at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias) {
  return activate(x, bias, Nonlinearity::Gelu);
}

}  // namespace tactus::ops
