#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

#include "ops/cpu/matrix.h"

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

/// As floats(), for a tensor in fp32 or bf16.
inline cpu::Elements elements(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {tensor.data_ptr(), tensor.scalar_type() == at::kBFloat16};
}

/// A matrix in fp32 or bf16, whose rows or whose columns are contiguous.
inline cpu::MixedMatrix mixed(const at::Tensor& tensor) {
  const bool is_transposed = !tensor.is_contiguous();
  return {elements(tensor), tensor.size(0), tensor.size(1), tensor.size(is_transposed ? 0 : 1),
          is_transposed};
}

/// Contiguous, and in a type that the CPU's kernels read: fp16 becomes fp32. It may be undefined.
inline at::Tensor for_cpu_kernels(const at::Tensor& tensor) {
  if (!tensor.defined()) return tensor;
  return (tensor.scalar_type() == at::kHalf ? tensor.to(at::kFloat) : tensor).contiguous();
}

/// Images with each pixel's channels side by side.
inline at::Tensor channels_last(const at::Tensor& images) {
  return images.contiguous(at::MemoryFormat::ChannelsLast);
}

/// A matrix as mixed() takes it, rounded and laid out as it was; itself if it is in bf16. Autograd
/// sees no link.
at::Tensor rounded_to_bf16(const at::Tensor& tensor);

/// How an autograd function takes a tensor that may be undefined.
inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor.contiguous()) : std::nullopt;
}

}  // namespace tactus::ops
