#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// fp32 [tokens, head_width]: the cosines of each position's angles, then their sines. Pair i of a
/// head turns by position × theta^(-2i / head_width). positions: int64 [tokens].
at::Tensor rotary_table(const at::Tensor& positions, std::int64_t head_width, double theta);

/// Rotary positions: turns each head of the queries and the keys, and copies the values. Element i
/// of a head's first half is paired with element i of its second half.
/// qkv: [tokens, 3 × hidden], as is the result. `table` is a rotary_table().
at::Tensor rotate_queries_and_keys(const at::Tensor& qkv, const at::Tensor& table);

}  // namespace tactus::ops
