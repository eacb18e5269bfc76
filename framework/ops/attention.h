#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "tactus/ops/dropout.h"

namespace tactus::ops {

/// Self-attention within each of several sequences laid end to end, with dropout on its weights.
/// qkv: [tokens, 3 × hidden], queries first; sequence i is rows offsets[i] to offsets[i + 1].
/// Returns [tokens, hidden].
at::Tensor attention(const at::Tensor& qkv, const std::vector<std::int64_t>& offsets,
                     std::int64_t heads, const Dropout& dropout = {});

}  // namespace tactus::ops
