#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// The settings of Hugging Face's BertNormalizer.
struct Normalization {
  bool lowercase = false;
  bool strips_accents = lowercase;
  /// Each CJK ideograph is a word of its own.
  bool splits_ideographs = true;
};

/// Cleans UTF-8 text and cuts it into words as Hugging Face's BERT tokenizer does: control
/// characters go, and every punctuation mark is a word of its own.
void split_words(std::string_view text, Normalization rules,
                 const std::function<void(std::string_view word)>& visit);

/// The cleaning alone. split_words() makes the same words of the result as of the text.
std::string normalized(std::string_view text, Normalization rules);

/// Cuts a word where split_words() would, and keeps each part as it is written.
std::vector<std::string> split_at_punctuation(std::string_view word, bool splits_ideographs);

}  // namespace tactus::detail
