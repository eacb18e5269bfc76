#pragma once

#include <string>
#include <vector>

#include "tactus/train/text_generator.h"
#include "tasks/causal_lm/decoding.h"
#include "tasks/causal_lm/text_stream.h"

namespace tactus::tasks {

/// One prompt on its way to a completion.
class CompletionWriter {
 public:
  /// `context` is the most tokens that the model can be shown.
  CompletionWriter(const Prompt& prompt, Completion& completion, const Tokenizer& tokenizer,
                   const Decoding& decoding, std::int64_t context);

  /// For the next token, whose logits are in that row.
  void add_edits(LogitEdits& edits, std::int64_t row) const;
  RandomKey next_key() const { return key_[completion_->ids.size()]; }

  /// Adds a token, and returns whether another is to follow.
  bool write(TokenId id, double entropy);
  TokenId last() const { return seen_.back(); }

 private:
  void add_text(const std::string& piece);

  Completion* completion_;
  const Decoding* decoding_;
  TextStream stream_;
  RandomKey key_;
  /// The prompt, and what has been written.
  std::vector<TokenId> seen_;
  /// The end of the text, while it may yet turn out to be one of Decoding::cut_strings.
  std::string held_;
  bool is_cut_ = false;
  std::int64_t most_;
  /// How many more tokens the model can be shown.
  std::int64_t room_;
};

}  // namespace tactus::tasks
