#pragma once

#include "ops/low_rank.h"
#include "ops/routing.h"

// For operations that begin with a matrix product.
namespace tactus::ops {

/// Throws unless these are arguments for stacked_linear().
void expect_stack(const at::Tensor& x, at::TensorList weights, at::TensorList biases);

/// adapted_linear(), followed by columns of zeros if its width would slow the tensor cores.
/// Undefined where the GPU's route does not apply.
at::Tensor padded_linear_on_gpu(const at::Tensor& x, at::TensorList weights, at::TensorList biases,
                                std::span<const LowRankUpdate> updates = {});

/// at::linear(), which also takes a weight in bf16 or fp16 outside autocast.
at::Tensor library_linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias);

/// leftᵀ × right, of factors in the precision of autocast, with a result in fp32 that has never
/// been rounded to that. It is added to `sum` in place, if that is defined.
at::Tensor weight_gradient(const at::Tensor& left, const at::Tensor& right, at::Tensor sum = {});

/// Whether such a product is one for the CPU's own kernels, which multiply in fp32 or bf16.
bool multiplies_on_cpu(Operation operation, const at::Tensor& x, const at::Tensor& weight,
                       const at::Tensor& bias);

/// In bf16 if the CPU's kernels are to multiply in that. The gradients of its uses are then added
/// in bf16, as they are for a norm's output that is in bf16 already.
at::Tensor cast_for_products(const at::Tensor& x);

/// A dense factor of such a product as the kernels take it: rounded to bf16 under that autocast.
at::Tensor as_cpu_factor(const at::Tensor& matrix);

}  // namespace tactus::ops
