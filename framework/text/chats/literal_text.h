#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// Keeps what is said in a chat from spelling the special tokens that set its turns apart. A mark
/// goes into each such spelling before the template sees it, and the text is tokenized in the
/// pieces between the marks.
class LiteralText {
 public:
  explicit LiteralText(const Tokenizer& tokenizer);

  /// A message's content, for the template.
  std::string marked(std::string text) const;
  /// The ids of what the template made of such contents.
  std::vector<TokenId> encode(std::string_view rendered) const;

 private:
  const Tokenizer* tokenizer_;
  std::vector<std::string> spellings_;
};

}  // namespace tactus::detail
