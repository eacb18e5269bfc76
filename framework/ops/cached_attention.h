#pragma once

#include "tactus/ops/attention.h"

namespace tactus::ops {

/// The keys and the values that one layer has seen of several sequences.
struct StoredTokens {
  /// [sequences, key heads and then value heads, room for tokens, head width]
  at::Tensor heads;
  /// int64 [sequences], on the same device: where each one's last token is.
  at::Tensor last;
  /// The most tokens that any has.
  std::int64_t longest = 0;
};

/// Causal attention() for only the last token of each sequence, without dropout or a gradient.
/// queries: [sequences, heads, head width]. Returns [sequences, heads × head width].
at::Tensor cached_attention(const at::Tensor& queries, const StoredTokens& stored,
                            const std::vector<double>& slopes = {},
                            std::optional<std::int64_t> window = {});

}  // namespace tactus::ops
