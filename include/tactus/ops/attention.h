#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "tactus/ops/dropout.h"
#include "tactus/ops/sequences.h"
#include "tactus/ops/shared_prefixes.h"

namespace tactus::ops {

/// The heads of the queries, and those of the keys and of the values. With fewer of the latter,
/// each serves a group of neighbouring query heads.
struct HeadCounts {
  HeadCounts(std::int64_t all) : queries(all), keys(all) {}
  HeadCounts(std::int64_t of_queries, std::int64_t of_keys) : queries(of_queries), keys(of_keys) {}

  std::int64_t total() const { return queries + (2 * keys); }
  std::int64_t group() const { return queries / keys; }
  /// The queries, the keys and the values in qkv, each [tokens, heads, width].
  std::vector<at::Tensor> split(const at::Tensor& qkv) const;

  std::int64_t queries, keys;
};

/// Which tokens of its sequence a token sees.
struct AttentionMask {
  /// Only those that are at most this far from it.
  std::optional<std::int64_t> window;
  /// None that come after it.
  bool is_causal = false;

  /// bool [length, length]: whether a query, by row, does not see a key.
  at::Tensor hidden(std::int64_t length, c10::Device device) const;
};

/// Self-attention within each of several sequences laid end to end, with dropout on its weights.
/// qkv: [tokens, heads.total() × width], which has the queries, the keys and then the values.
/// With `slopes`, one for each query head, a score loses slope × the distance between its tokens.
/// Returns [tokens, heads.queries × width].
at::Tensor attention(const at::Tensor& qkv, const Sequences& sequences, HeadCounts heads,
                     const Dropout& dropout = {}, const std::vector<double>& slopes = {},
                     AttentionMask mask = {});

/// The same for the rows of sequences that share their beginnings, with a causal mask. The CPU's
/// kernel attends from each row once. Elsewhere the rows are expanded to whole sequences.
at::Tensor attention(const at::Tensor& qkv, const SharedPrefixes& prefixes, HeadCounts heads,
                     const std::vector<double>& slopes, AttentionMask mask);

/// Whether attention() would keep its weights for the backward pass. Only the reference does.
bool attention_keeps_weights(const at::Tensor& qkv, const std::vector<double>& slopes);

/// ALiBi's slopes: 2^(-8 / heads) and its powers, and between those if `heads` is no power of two.
std::vector<double> alibi_slopes(std::int64_t heads);
/// What they add to the scores of one sequence: [heads, length, length].
at::Tensor alibi_bias(const std::vector<double>& slopes, std::int64_t length,
                      const at::TensorOptions& options);
}  // namespace tactus::ops
