#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace tactus::ops {

/// x: [samples, in, height, width], which is fastest with the channels last in memory. weight:
/// [out, in, side, side]. Each edge is padded with side / 2 zeros.
at::Tensor convolve(const at::Tensor& x, const at::Tensor& weight, std::int64_t stride = 1);

}  // namespace tactus::ops
