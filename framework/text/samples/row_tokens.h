#pragma once

#include <nlohmann/json.hpp>

#include "tactus/data/text_options.h"

// From a row to its tokens, and from those to samples.
namespace tactus::detail {

/// Why a row cannot be a sample.
inline constexpr const char* kNoTokens = "it has no text, and the tokenizer adds no special tokens";

struct RowTokens {
  /// The start of a word that was given as part of the frame or the padding.
  static constexpr std::size_t kLeftOut = SIZE_MAX;
  /// One or two, without special tokens around them.
  std::vector<std::vector<TokenId>> texts;
  /// Where each word begins for Targets::Tags, and each sentence for Targets::NextSentence.
  std::vector<std::size_t> starts;
};

/// The words that a text's labels belong to.
std::vector<std::string> words_of(const nlohmann::json& text, const Tokenizer& tokenizer);

/// The words of text as people write it, where a punctuation mark is a word of its own.
std::vector<std::string> words_of_prose(std::string_view text, const Tokenizer& tokenizer);

/// `texts` are those of a Row. For `is_verbatim`, see TextDatasetOptions.
RowTokens tokenize(const std::vector<nlohmann::json>& texts, const Tokenizer& tokenizer,
                   Targets targets, bool is_verbatim = false);

/// What goes around a document for Targets::NextToken: the start of the tokenizer's frame, and its
/// end token. A tokenizer without one is an InputError.
Frame::Ends document_ends(const Tokenizer& tokenizer);

struct Cutting {
  std::int64_t max_length;
  TooLong too_long;
  Frame frame;

  /// The tokens that the frame leaves for one text, or for two. Too few is an InputError.
  std::size_t room(std::size_t texts) const;
  bool fits(const RowTokens& tokens) const;
  /// `word_tags` has a class for each word, or is empty. A pair is never split; truncating it takes
  /// tokens from the longer text, as Hugging Face does.
  std::vector<Sample> samples(const RowTokens& tokens,
                              const std::vector<std::int32_t>& word_tags = {}) const;
};

}  // namespace tactus::detail
