#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tactus/tokenizers/tokenizer.h"

// The stages of a tokenizer.json, in the order that text passes them. Each is made from its member
// of that file, which may be null. A type or a setting that is not supported is an InputError that
// names it. All text is valid UTF-8.
namespace tactus::detail {

using Normalizer = std::function<std::string(std::string_view text)>;
/// Empty if it changes nothing.
Normalizer make_normalizer(const nlohmann::json& settings);

struct TextSpan {
  std::string_view text;
  /// Nothing comes before it in the whole text.
  bool is_first = false;
};
using SpanVisitor = std::function<void(TextSpan)>;
/// Cuts a span into words, none of them empty.
using PreTokenizer = std::function<void(TextSpan, const SpanVisitor&)>;
PreTokenizer make_pre_tokenizer(const nlohmann::json& settings);

/// Cuts a word into the tokens of a vocabulary.
class SubwordModel {
 public:
  virtual ~SubwordModel() = default;
  virtual void encode(std::string_view word, std::vector<TokenId>& ids) const = 0;
};
/// "BPE", "WordPiece" or "Unigram". Old files do not say, but their keys show it.
std::string subword_model_type(const nlohmann::json& settings);
/// By id.
std::vector<std::string> vocabulary_of(const nlohmann::json& settings);
/// `vocabulary` must outlive the model.
std::unique_ptr<SubwordModel> make_subword_model(const nlohmann::json& settings,
                                                 const std::vector<std::string>& vocabulary);

/// What the post-processor puts around a text.
Frame make_frame(const nlohmann::json& settings);

/// Rewrites tokens, so that they make the text when they are put end to end.
using Decoder = std::function<void(std::vector<std::string>& tokens)>;
Decoder make_decoder(const nlohmann::json& settings);

}  // namespace tactus::detail
