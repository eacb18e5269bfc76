#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "tactus/ops/sequences.h"

namespace tactus::ops {

/// Sequences as a trie, in which neighbours that begin with the same tokens have those only once.
/// Its nodes are called rows. They lie in the order in which the sequences first reach them.
class SharedPrefixes {
 public:
  /// ids: int64 [tokens], on the host. Sequence i is tokens offsets[i] to offsets[i + 1].
  SharedPrefixes(const at::Tensor& ids, std::vector<std::int64_t> offsets);

  /// The sequences as they were given.
  const Sequences& whole() const { return whole_; }
  /// Where the rows begin that each sequence adds to the trie. They are its last tokens.
  const std::vector<std::int64_t>& own_offsets() const { return own_offsets_; }
  bool shares_any() const { return parents_.size() < rows_.size(); }

  /// For each token, its row.
  const std::vector<std::int64_t>& rows() const { return rows_; }
  /// For each row, the one that precedes it in its sequences, or -1.
  const std::vector<std::int64_t>& parents() const { return parents_; }
  /// For each row, its place in its sequences.
  const std::vector<std::int64_t>& positions() const { return positions_; }

  /// From [rows, ...] to [tokens, ...], for what needs whole sequences.
  at::Tensor expand(const at::Tensor& by_row) const;
  /// The way back, which takes each row from the first sequence that has it.
  at::Tensor contract(const at::Tensor& by_token) const;

 private:
  Sequences whole_;
  std::vector<std::int64_t> own_offsets_ = {0};
  std::vector<std::int64_t> rows_, parents_, positions_, first_tokens_;
  /// Uploaded at their first use, for all the layers of a pass.
  mutable at::Tensor rows_on_device_, first_tokens_on_device_;
};

}  // namespace tactus::ops
