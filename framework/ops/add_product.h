#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// beta × c + alpha × a × b, as at::addmm() but outside autograd. `c` may be undefined. On the CPU
/// it takes the library of the fused kernels, and is not slow in bf16 without bf16 instructions.
at::Tensor add_product(const at::Tensor& c, const at::Tensor& a, const at::Tensor& b,
                       double beta = 1, double alpha = 1);

}  // namespace tactus::ops
