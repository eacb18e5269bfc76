#pragma once

#include <string>
#include <vector>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus::tasks {

/// Turns tokens into text as they come. A token may hold part of a character, and its spacing may
/// depend on the one before, so none can be decoded alone.
class TextStream {
 public:
  /// The tokens continue `context`, whose own text is not given.
  TextStream(const Tokenizer& tokenizer, std::vector<TokenId> context)
      : tokenizer_(&tokenizer), ids_(std::move(context)), given_(ids_.size()) {}

  /// The characters that are whole with this token.
  std::string add(TokenId id);
  /// Whatever has been held back.
  std::string finish();

 private:
  std::string text_not_given() const;

  const Tokenizer* tokenizer_;
  /// The first `given_` are only context.
  std::vector<TokenId> ids_;
  std::size_t given_;
};

}  // namespace tactus::tasks
