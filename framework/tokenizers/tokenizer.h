#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "tactus/core/maps.h"

namespace tactus {

using TokenId = std::int32_t;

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

/// Turns text into token ids and back. It is used from several threads at once.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  /// The ids of UTF-8 text, with no start or separator token added.
  virtual std::vector<TokenId> encode(std::string_view text) const = 0;
  virtual std::string decode(std::span<const TokenId> ids) const = 0;
  virtual std::int64_t size() const = 0;
  virtual SpecialTokens special() const = 0;
  /// The files that describe it in a Hugging Face folder.
  virtual FileMap files() const = 0;

  /// Whether a token belongs to the same word as the one before it.
  virtual bool continues_word(TokenId /*id*/) const { return false; }
  /// The parts of a text that a tagger has a label for. By default, those between spaces.
  virtual std::vector<std::string> words(std::string_view text) const;
};

namespace detail {

/// A special token as it can be written in text. It begins with [ or <.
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
