#pragma once

#include <span>
#include <vector>

#include "tactus/data/dataset.h"
#include "tactus/data/tokenizer.h"

namespace tactus {

/// Sequences of token ids held in memory. Its batches have "input_ids".
class TokenDataset : public Dataset {
 public:
  /// Adds a sample: the start token, `ids`, and the separator.
  void add(std::span<const TokenId> ids, const SpecialTokens& special);

  std::int64_t size() const override { return std::ssize(offsets_) - 1; }
  Batch load(std::span<const std::int64_t> indices) const override;
  std::int64_t tokens_in(std::int64_t index) const override {
    return offsets_.at(index + 1) - offsets_.at(index);
  }
  std::string fingerprint() const override;

 protected:
  /// What part of all tokens has this id.
  double share_of(TokenId id) const;

 private:
  std::vector<TokenId> ids_;
  std::vector<std::int64_t> offsets_ = {0};
};

}  // namespace tactus
