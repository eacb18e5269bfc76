#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scoring/log_likelihood.h"
#include "tactus/readers/row.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// What `predict` adds for a causal language model: the log-likelihood of each row's text, or of a
/// pair's second text after its first.
class RowLikelihoods {
 public:
  /// Empty for any other model.
  static std::optional<RowLikelihoods> of(const Model& model);

  /// Leaves the row with a pair's texts joined, as the model reads them.
  void add(Row& row);
  /// Scores the rows that were added since the last call, and completes their predictions.
  void complete(std::span<Prediction> predictions, Trainer& trainer);

 private:
  explicit RowLikelihoods(const tasks::CausalLM& model)
      : encoder_(*model.tokenizer()), max_length_(model.context_length()) {}

  ContinuationEncoder encoder_;
  std::int64_t max_length_;
  std::vector<Continuation> waiting_;
};

}  // namespace tactus::detail
