#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "scoring/log_likelihood.h"
#include "tactus/readers/row.h"
#include "tactus/train/trainer.h"
#include "text/chats/chats.h"

namespace tactus::detail {

/// What `predict` adds for a causal language model: the log-likelihood of each row's text, or of a
/// pair's second text after its first, or of a chat's answers.
class RowLikelihoods {
 public:
  /// Empty for any other model.
  static std::optional<RowLikelihoods> of(const Model& model);

  /// Leaves the row with a pair's texts joined, as the model reads them.
  void add(Row& row);
  /// The same for a chat, which is left with the text of its answers.
  void add_chat(Row& row);
  /// Scores the rows that were added since the last call, and completes their predictions.
  void complete(std::span<Prediction> predictions, Trainer& trainer);

 private:
  explicit RowLikelihoods(const tasks::CausalLM& model)
      : tokenizer_(model.tokenizer()), encoder_(*tokenizer_), max_length_(model.context_length()) {}

  const Tokenizer* tokenizer_;
  ContinuationEncoder encoder_;
  /// Made for the first chat, since texts need no template.
  std::unique_ptr<ChatEncoder> chats_;
  std::int64_t max_length_;
  std::vector<Continuation> waiting_;
  /// For each row, where its part of those ends.
  std::vector<std::size_t> ends_;
};

}  // namespace tactus::detail
