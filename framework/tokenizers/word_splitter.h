#pragma once

#include <functional>
#include <string_view>

namespace tactus::detail {

/// Cleans UTF-8 text and cuts it into words as Hugging Face's BERT tokenizer does: control
/// characters go, and every punctuation mark and CJK ideograph is a word of its own. `lowercase`
/// also strips accents.
void split_words(std::string_view text, bool lowercase,
                 const std::function<void(std::string_view word)>& visit);

}  // namespace tactus::detail
