#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "tactus/config/options.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

namespace detail {
struct Vocabulary;
}

/// The options of WordPiece.
struct WordPieceOptions {
  std::filesystem::path vocab;
  std::optional<bool> lowercase;
  std::int64_t vocab_size = 8192;
  std::vector<std::string> added_tokens;

  void declare(OptionSet& options);
};

/// BERT's tokenizer, with the same ids as Hugging Face's.
class WordPiece final : public Tokenizer {
 public:
  using Options = WordPieceOptions;

  /// `vocabulary` lists the tokens by id. Those of [PAD], [UNK], [CLS], [SEP] and [MASK] that it
  /// lacks are appended.
  WordPiece(std::vector<std::string> vocabulary, bool lowercase);
  /// With all that a model's files say.
  explicit WordPiece(detail::Vocabulary vocabulary);

  /// Reads a vocab.txt or a tokenizer.json. Left out, `lowercase` is what that or the
  /// tokenizer_config.json beside it says, or else whether the vocabulary has no capitals.
  static WordPiece load(const std::filesystem::path& file, std::optional<bool> lowercase = {});
  /// Learns at most `size` tokens. The same texts give the same vocabulary.
  static WordPiece learn(const std::vector<std::string>& texts, std::int64_t size,
                         bool lowercase = true);

  /// The same tokenizer, which keeps each of these whole. New ones get the next ids.
  WordPiece with_tokens(const std::vector<std::string>& tokens) const;

  std::vector<TokenId> encode(std::string_view text) const override;
  std::string decode(std::span<const TokenId> ids) const override;
  std::int64_t size() const override { return std::ssize(vocabulary_); }
  SpecialTokens special() const override { return special_; }
  FileMap files() const override;
  bool continues_word(TokenId id) const override;
  /// Those with a tokenizer.json, which transformers needs for a model that is not BERT.
  FileMap files_with_json() const;

 private:
  struct Rules;

  /// The pieces, then the tokens that were added to them.
  std::vector<std::string> vocabulary_;
  std::int64_t pieces_;
  SpecialTokens special_{};
  std::shared_ptr<const Rules> rules_;
};

}  // namespace tactus
