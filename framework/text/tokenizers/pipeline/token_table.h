#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/tokenizers/tokenizer.h"
#include "text/tokenizers/pipeline/byte_level.h"

namespace tactus::detail {

/// Finds the ids of tokens, which must outlive it. Of two that are equal, the later counts.
class TokenTable {
 public:
  /// It holds only the tokens that begin with `prefix`, and without that.
  explicit TokenTable(std::span<const std::string> tokens, std::string_view prefix = "") {
    ids_.reserve(prefix.empty() ? tokens.size() : 0);
    for (TokenId id = 0; id < std::ssize(tokens); ++id) {
      if (tokens[id].starts_with(prefix)) {
        ids_[std::string_view(tokens[id]).substr(prefix.size())] = id;
      }
    }
  }

  /// kNoToken if there is none.
  TokenId find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? kNoToken : found->second;
  }

  TokenId at(std::string_view token) const {
    if (const TokenId id = find(token); id != kNoToken) return id;
    throw InputError("the vocabulary lacks the token " + excerpt(token));
  }

  /// Appends the token of each byte, or nothing if one of them has none.
  bool append_byte_tokens(std::string_view bytes, std::vector<TokenId>& ids) const {
    const std::size_t before = ids.size();
    for (const char byte : bytes) {
      if (ids.emplace_back(find(byte_token(byte))) != kNoToken) continue;
      ids.resize(before);
      return false;
    }
    return true;
  }

 private:
  boost::unordered_flat_map<std::string_view, TokenId> ids_;
};

}  // namespace tactus::detail
