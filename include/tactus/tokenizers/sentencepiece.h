#pragma once

#include <filesystem>
#include <memory>

#include "tactus/config/options.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// The options of SentencePiece.
struct SentencePieceOptions {
  /// How a vocabulary is learnt.
  enum class Method : std::uint8_t { Unigram, Bpe };

  std::filesystem::path model;
  Method method = Method::Unigram;
  std::int64_t vocab_size = 8192;

  void declare(OptionSet& options);
};

/// A unigram or BPE model of the SentencePiece library. The special tokens that it lacks come
/// after its pieces.
class SentencePiece final : public Tokenizer {
 public:
  using Options = SentencePieceOptions;

  /// `model` is the contents of a .model file, and `origin` its name in messages.
  SentencePiece(std::string model, const std::string& origin);

  /// The contents of a .model file with at most `size` pieces.
  static std::string learn(const std::vector<std::string>& texts, Options::Method method,
                           std::int64_t size);

  std::vector<TokenId> encode(std::string_view text) const override;
  std::string decode(std::span<const TokenId> ids) const override;
  std::string token(TokenId id) const override {
    return tokens_[id >= 0 && id < size() ? id : special_.unknown];
  }
  std::int64_t size() const override { return std::ssize(tokens_); }
  SpecialTokens special() const override { return special_; }
  FileMap files() const override;
  bool continues_word(TokenId id) const override;

 private:
  class Library;

  TokenId special_token(std::initializer_list<std::string_view> spellings);

  std::string model_;
  std::shared_ptr<const Library> library_;
  std::vector<std::string> tokens_;
  std::vector<detail::SpeltToken> spelt_;
  SpecialTokens special_{};
};

}  // namespace tactus
