#pragma once

#include "text/samples/row_tokens.h"

namespace tactus::detail {

/// The words that a text's labels belong to.
std::vector<std::string> words_of(const nlohmann::json& text, const Tokenizer& tokenizer);
/// The words of text as people write it, where a punctuation mark is a word of its own.
std::vector<std::string> words_of_prose(std::string_view text, const Tokenizer& tokenizer);
/// A text's tokens, with the start of each word. Each of a list of ids is a word.
RowTokens tokens_to_tag(const nlohmann::json& text, const Tokenizer& tokenizer);

}  // namespace tactus::detail
