#pragma once

#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// Bytes `begin` to `end` of a text.
struct TextRange {
  std::size_t begin;
  std::size_t end;
};

/// Where each of the text's `ids` stands in it, without spaces. It works for any tokenizer, by
/// following the decoded tokens through the text. A token of only spaces or marks is empty.
std::vector<TextRange> token_ranges(std::string_view text, std::span<const TokenId> ids,
                                    const Tokenizer& tokenizer);

}  // namespace tactus::detail
