#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

#include "tactus/ops/cpu/gemm.h"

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

/// How an autograd function takes a tensor that may be undefined.
inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor.contiguous()) : std::nullopt;
}

}  // namespace tactus::ops
