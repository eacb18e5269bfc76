#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

#include "tactus/ops/cpu/weights.h"

namespace tactus::ops {

inline constexpr std::int64_t kAnySize = -1;

/// Throws an Error that names the operation, the argument, and the expected and actual shapes.
void expect_shape(std::string_view operation, std::string_view argument, const at::Tensor& tensor,
                  at::IntArrayRef shape);

/// The data of a contiguous fp32 tensor, or null if it is undefined.
inline float* floats(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr<float>() : nullptr;
}

/// A contiguous fp32 tensor of two dimensions, as the CPU kernels take it.
inline cpu::Matrix matrix(const at::Tensor& tensor) {
  return {floats(tensor), tensor.size(0), tensor.size(1)};
}

/// A weight in fp32 or bf16, whose rows or whose columns are contiguous.
inline cpu::Weights weights_in(const at::Tensor& tensor) {
  const bool is_transposed = !tensor.is_contiguous();
  return {tensor.const_data_ptr(), tensor.scalar_type() == at::kBFloat16, tensor.size(0),
          tensor.size(1),          tensor.size(is_transposed ? 0 : 1),    is_transposed};
}

/// How an autograd function takes a tensor that may be undefined.
inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor.contiguous()) : std::nullopt;
}

}  // namespace tactus::ops
