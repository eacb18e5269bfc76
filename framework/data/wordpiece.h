#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/data/tokenizer.h"

namespace tactus {

struct WordPieceOptions {
  std::filesystem::path vocab;
  std::optional<bool> lowercase;
  std::int64_t vocab_size = 8192;

  void declare(OptionSet& options);
};

/// BERT's tokenizer, with the same ids as Hugging Face's.
class WordPiece final : public Tokenizer {
 public:
  using Options = WordPieceOptions;

  /// `vocabulary` lists the tokens by id and must hold [PAD], [UNK], [CLS], [SEP] and [MASK].
  WordPiece(std::vector<std::string> vocabulary, bool lowercase);
  /// Reads a vocab.txt. Left out, `lowercase` comes from the tokenizer_config.json beside it, or
  /// else from whether the vocabulary has capitals.
  static WordPiece load(const std::filesystem::path& file, std::optional<bool> lowercase = {});
  /// Learns at most `size` tokens from text files. The same text gives the same vocabulary.
  static WordPiece train(const std::vector<std::filesystem::path>& patterns, std::int64_t size,
                         bool lowercase = true);

  std::vector<TokenId> encode(std::string_view text) const override;
  std::string decode(std::span<const TokenId> ids) const override;
  std::int64_t size() const override { return std::ssize(vocabulary_); }
  SpecialTokens special() const override { return special_; }
  FileMap files() const override;

 private:
  void append_word(std::string_view word, std::vector<TokenId>& ids) const;

  std::vector<std::string> vocabulary_;
  std::unordered_map<std::string, TokenId> ids_;
  SpecialTokens special_{};
  bool lowercase_;
};

}  // namespace tactus
