#pragma once

#include <string>
#include <vector>

#include "tactus/tokenizers/tokenizer.h"

// The markers with which a tokenizer's chat template sets turns apart. A tokenizer whose template
// is absent, or cannot write a simple chat, has none.
namespace tactus::detail {

/// What closes the assistant's turn, such as `<|im_end|>`, and any other marker that closes a call
/// of a tool. They need not be tokens.
std::vector<std::string> closing_markers(const Tokenizer& tokenizer);

/// If a turn is closed by a marker that is no token: that, and the other markers `<|like this|>`
/// that are none.
std::vector<std::string> missing_markers(const Tokenizer& tokenizer);

/// The token that is all of a text, or kNoToken.
TokenId token_spelt(const std::string& text, const Tokenizer& tokenizer);

}  // namespace tactus::detail
