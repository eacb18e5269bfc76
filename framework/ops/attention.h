#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "tactus/ops/dropout.h"
#include "tactus/ops/routing.h"
#include "tactus/ops/sequences.h"

namespace tactus::ops {

/// Self-attention within each of several sequences laid end to end, with dropout on its weights.
/// qkv: [tokens, 3 × hidden], queries first.
/// With `slopes`, one for each head, a score loses slope × the distance between its two tokens.
/// Returns [tokens, hidden].
at::Tensor attention(const at::Tensor& qkv, const Sequences& sequences, std::int64_t heads,
                     const Dropout& dropout = {}, const std::vector<double>& slopes = {});

/// Of the three, only the twin keeps its weights for the backward pass.
Route attention_route(const at::Tensor& qkv, const std::vector<double>& slopes);

/// ALiBi's slopes: 2^(-8 / heads) and its powers, and between those if `heads` is no power of two.
std::vector<double> alibi_slopes(std::int64_t heads);
/// What they add to the scores of one sequence: [heads, length, length].
at::Tensor alibi_bias(const std::vector<double>& slopes, std::int64_t length,
                      const at::TensorOptions& options);

}  // namespace tactus::ops
