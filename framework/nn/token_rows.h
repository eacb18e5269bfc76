#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <vector>

namespace tactus::nn {

/// The few rows of a frozen Weight that train all the same, as with PEFT's
/// `trainable_token_indices`. They act through their difference from the frozen rows, so the whole
/// table needs no gradient.
class TokenRows : public torch::nn::Module {
 public:
  /// They begin as the rows `ids` of `table`, which may be lazy.
  TokenRows(const at::Tensor& table, const std::vector<std::int64_t>& ids);

  /// What they add to a lookup of these ids.
  at::Tensor lookup(const at::Tensor& ids) const;
  /// Adds their part to the frozen table's logits of x.
  at::Tensor add_to_logits(const at::Tensor& logits, const at::Tensor& x) const;

  /// These two append columns, such that the product of their results has the same logits. `share`
  /// holds the frozen table's rows from the `first` on.
  at::Tensor extend_input(const at::Tensor& x) const;
  at::Tensor extend_table(const at::Tensor& share, std::int64_t first) const;

 private:
  /// Each row less the frozen one, and then at least one row of zeros.
  at::Tensor differences() const;

  /// For each token, its row of differences().
  at::Tensor slots_;
  at::Tensor ids_, frozen_, trained_;
};

}  // namespace tactus::nn
