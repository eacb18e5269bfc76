#pragma once

#include <ATen/core/Tensor.h>
#include "tactus/ops/attention.h"

namespace tactus::ops {

/// How Llama 3 stretches rotary positions to a longer context. A pair that turns fewer than
/// `low_freq_factor` times within the original context is slowed by `factor`, one that turns more
/// than `high_freq_factor` times is left alone, and those between get a blend.
struct RotaryScaling {
  double factor = 1;
  double low_freq_factor = 1;
  double high_freq_factor = 4;
  std::int64_t original_context = 8192;

  bool operator==(const RotaryScaling&) const = default;
};

/// fp32 [tokens, head_width]: the cosines of each position's angles, then their sines. Before any
/// scaling, pair i of a head turns by position × theta^(-2i / head_width). positions: int64
/// [tokens].
at::Tensor rotary_table(const at::Tensor& positions, std::int64_t head_width, double theta,
                        const RotaryScaling& scaling = {});

/// Rotary positions: turns each head of the queries and the keys, and copies the values. Element i
/// of a head's first half is paired with element i of its second half.
/// qkv is as attention() takes it, and so is the result. `table` is a rotary_table().
at::Tensor rotate_queries_and_keys(const at::Tensor& qkv, const at::Tensor& table,
                                   HeadCounts heads);

}  // namespace tactus::ops
