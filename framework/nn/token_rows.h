#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <vector>

#include "ops/logit_changes.h"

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
  /// Their part of the logits of x.
  ops::LogitChanges logit_changes(const at::Tensor& x) const;
  /// Adds the values of that to the frozen table's logits, which begin at the token `first`.
  at::Tensor add_to_logits(const at::Tensor& logits, const at::Tensor& changes,
                           std::int64_t first = 0) const;

 private:
  /// Each row less the frozen one, and then at least one row of zeros.
  at::Tensor differences() const;

  /// For each token, its row of differences().
  at::Tensor slots_;
  at::Tensor ids_, frozen_, trained_;
};

}  // namespace tactus::nn
