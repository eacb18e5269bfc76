#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
};

}  // namespace tactus
