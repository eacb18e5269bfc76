#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "tactus/ops/dropout.h"
#include "tactus/ops/sequences.h"

namespace tactus::ops {

/// Self-attention within each of several sequences laid end to end, with dropout on its weights.
/// qkv: [tokens, 3 × hidden], queries first.
/// With `slopes`, one for each head, a score loses slope × the distance between its two tokens.
/// With `window`, a token sees only those that are at most that far from it.
/// Returns [tokens, hidden].
at::Tensor attention(const at::Tensor& qkv, const Sequences& sequences, std::int64_t heads,
                     const Dropout& dropout = {}, const std::vector<double>& slopes = {},
                     std::optional<std::int64_t> window = {});

/// Whether attention() would keep its weights for the backward pass. Only the reference does.
bool attention_keeps_weights(const at::Tensor& qkv, const std::vector<double>& slopes);

/// ALiBi's slopes: 2^(-8 / heads) and its powers, and between those if `heads` is no power of two.
std::vector<double> alibi_slopes(std::int64_t heads);
/// What they add to the scores of one sequence: [heads, length, length].
at::Tensor alibi_bias(const std::vector<double>& slopes, std::int64_t length,
                      const at::TensorOptions& options);
/// bool [length, length]: whether two tokens are further apart than `window`.
at::Tensor outside_window(std::int64_t window, std::int64_t length, c10::Device device);

}  // namespace tactus::ops
