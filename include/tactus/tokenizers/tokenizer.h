#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tactus/core/maps.h"

namespace tactus {

/// A token's place in the vocabulary.
using TokenId = std::int32_t;

/// The id of a special token that a tokenizer does not have.
inline constexpr TokenId kNoToken = -1;

/// The ids of a tokenizer's special tokens.
struct SpecialTokens {
  TokenId pad;
  TokenId unknown;
  TokenId start;
  TokenId separator;
  TokenId mask;

  bool contains(TokenId id) const {
    return id == pad || id == unknown || id == start || id == separator || id == mask;
  }
};

/// The special tokens that a tokenizer puts around a text, or around and between a pair of texts.
struct Frame {
  /// The special tokens before a text and after it.
  struct Ends {
    std::vector<TokenId> before, after;
  };

  Ends single, pair;
  std::vector<TokenId> between;
  /// The place in `between` from which a pair's tokens are of type 1. Without it all are of type 0.
  std::optional<std::size_t> second_type_from;

  /// "[CLS] A [SEP]" and "[CLS] A [SEP] B [SEP]".
  static Frame of_bert(TokenId start, TokenId separator) {
    return {{{start}, {separator}}, {{start}, {separator}}, {separator}, 1};
  }
  /// How many tokens it adds to one text, or to two.
  std::int64_t size(std::size_t texts = 1) const {
    const Ends& ends = texts == 1 ? single : pair;
    return std::ssize(ends.before) + (texts == 1 ? 0 : std::ssize(between)) +
           std::ssize(ends.after);
  }
};

/// Turns text into token ids and back. It is used from several threads at once.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  /// The ids of UTF-8 text, without the frame.
  virtual std::vector<TokenId> encode(std::string_view text) const = 0;
  virtual std::string decode(std::span<const TokenId> ids) const = 0;
  virtual std::int64_t size() const = 0;
  virtual SpecialTokens special() const = 0;
  /// The files that describe it in a Hugging Face folder.
  virtual FileMap files() const = 0;

  /// By default BERT's, of the start token and the separator.
  virtual Frame frame() const { return Frame::of_bert(special().start, special().separator); }
  /// Whether a token is not ordinary text, and so is never masked.
  virtual bool is_special(TokenId id) const { return special().contains(id); }
  /// One token as the vocabulary spells it.
  virtual std::string token(TokenId id) const { return decode({&id, 1}); }
  /// The ids of a word as it stands in running text, after a space.
  virtual std::vector<TokenId> encode_word(std::string_view word) const { return encode(word); }
  /// The ids that go between two lines of running text.
  virtual std::vector<TokenId> line_break() const { return {}; }
  /// Whether a token belongs to the same word as the one before it.
  virtual bool continues_word(TokenId /*id*/) const { return false; }
  /// The parts of a text that each get a label. By default, those between spaces.
  virtual std::vector<std::string> words(std::string_view text) const;
  /// The token that ends a document for a model that writes, or kNoToken.
  virtual TokenId end_of_text() const { return special().separator; }
  /// How many bytes of running text a token stands for. A special one stands for none.
  virtual std::int64_t bytes_in(TokenId id) const;
};

namespace detail {

/// A special token as it can be written in text. It begins with `[` or `<`.
struct SpeltToken {
  std::string_view text;
  TokenId id;
};

using PlainEncoder = std::function<void(std::string_view text, std::vector<TokenId>& ids)>;

/// Gives the special tokens in a text their ids, and leaves what is between to `encode_plain`.
std::vector<TokenId> encode_around(std::span<const SpeltToken> spelt, std::string_view text,
                                   const PlainEncoder& encode_plain);

}  // namespace detail
}  // namespace tactus
