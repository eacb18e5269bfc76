#pragma once

#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/token_table.h"

namespace tactus::detail {

/// Takes the longest known piece each time. If some part has none, or the word has more than
/// `longest_word` characters, the whole word is unknown.
class WordPieceModel final : public SubwordModel {
 public:
  WordPieceModel(std::span<const std::string> vocabulary, TokenId unknown,
                 std::string_view continuation, std::int64_t longest_word)
      : starts_(vocabulary),
        continuations_(vocabulary, continuation),
        unknown_(unknown),
        longest_word_(longest_word) {}

  void encode(std::string_view word, std::vector<TokenId>& ids) const override;

 private:
  TokenTable starts_, continuations_;
  TokenId unknown_;
  std::int64_t longest_word_;
};

}  // namespace tactus::detail
