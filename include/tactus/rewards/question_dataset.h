#pragma once

#include "tactus/data/dataset.h"
#include "tactus/rewards/reward.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// Prompts that a program makes itself, for rollouts or for their evaluation.
class QuestionDataset final : public Dataset {
 public:
  /// The model continues `ids`, and the rewards are shown `question` with each answer.
  void add(std::vector<TokenId> ids, const Question& question);

  std::int64_t size() const override { return std::ssize(ids_); }
  Batch load(std::span<const std::int64_t> indices) const override;
  std::int64_t tokens_in(std::int64_t index) const override { return std::ssize(ids_.at(index)); }
  std::string fingerprint() const override;

 private:
  std::vector<std::vector<TokenId>> ids_;
  std::vector<std::string> details_;
};

}  // namespace tactus
