#pragma once

#include <algorithm>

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
  /// Where each word or sentence begins, if the text was given as those.
  std::vector<std::size_t> starts;

  bool empty() const { return std::ranges::all_of(texts, std::ranges::empty); }
};

// A `text` is one of a Row's. For `is_verbatim`, see TextDatasetOptions.

bool holds_ids(const nlohmann::json& text);
/// An id that the tokenizer does not have is an InputError.
std::vector<TokenId> checked_ids(const nlohmann::json& list, const Tokenizer& tokenizer);
std::vector<TokenId> ids_of(const nlohmann::json& text, const Tokenizer& tokenizer);
/// Ids that were made for a model have their frame and their padding already. Returns whether so.
bool remove_frame(std::vector<TokenId>& ids, const Tokenizer& tokenizer);
std::vector<TokenId> unframed_ids(const nlohmann::json& text, const Tokenizer& tokenizer,
                                  bool is_verbatim = false);
/// A pair is an InputError.
const nlohmann::json& only_text(const std::vector<nlohmann::json>& texts);

/// One text or a pair, which ids may have in one list.
RowTokens tokenize(const std::vector<nlohmann::json>& texts, const Tokenizer& tokenizer,
                   bool is_verbatim = false);
/// One text that is a list of words or sentences. With `needs_a_token`, none is left empty.
RowTokens in_units(const nlohmann::json& units, const Tokenizer& tokenizer, bool needs_a_token);

/// What goes around a document whose next token is predicted: the start of the tokenizer's frame,
/// and its end token. A tokenizer without one is an InputError.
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
