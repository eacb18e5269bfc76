#pragma once

#include "tactus/ops/attention.h"

namespace tactus::ops {

/// The keys and the values that one layer has seen. Each token has a slot, and sequences that begin
/// alike may have the same ones. All of it is on one device.
struct StoredTokens {
  /// [key heads and then value heads, slots, head width]
  at::Tensor heads;
  /// int64 [sequences, the most tokens that any has]: the slots of each, padded with any of those.
  at::Tensor slots;
  /// int64 [new tokens]: each one's place in its sequence.
  at::Tensor places;
};

/// Causal attention() for only the `added` tokens at the end of each sequence, which are stored
/// already. It has no dropout and no gradient.
/// queries: [new tokens, heads, head width]. Returns [new tokens, heads × head width].
at::Tensor cached_attention(const at::Tensor& queries, const Sequences& added,
                            const StoredTokens& stored, const std::vector<double>& slopes = {},
                            std::optional<std::int64_t> window = {});

}  // namespace tactus::ops
