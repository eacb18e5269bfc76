#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <initializer_list>

// Which implementation an operation takes.
namespace tactus::ops {

enum class Operation : std::uint8_t {
  Linear,
  Dropout,
  Gelu,
  LayerNorm,
  Attention,
  AlibiAttention,
  CrossEntropy,
  AdamW
};
enum class Route : std::uint8_t { Twin, Cpu, Gpu };

/// The twin, unless the fused kernels are chosen and can take all of these tensors that are
/// defined.
Route route_for(Operation operation, std::initializer_list<at::Tensor> tensors);

/// Keeps an operation away from the GPU's kernel, or lets it back.
void set_gpu_kernel_trusted(Operation operation, bool trusted);
bool is_gpu_kernel_trusted(Operation operation);

}  // namespace tactus::ops
