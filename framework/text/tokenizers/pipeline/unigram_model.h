#pragma once

#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/token_table.h"

namespace tactus::detail {

/// Cuts a word into the tokens whose scores have the largest sum, by Viterbi's algorithm.
class UnigramModel final : public SubwordModel {
 public:
  UnigramModel(const nlohmann::json& settings, const std::vector<std::string>& vocabulary);

  void encode(std::string_view word, std::vector<TokenId>& ids) const override;

 private:
  /// The last token of the best way to cut the bytes before some place.
  struct Step {
    double score = 0;
    std::size_t begin = std::string_view::npos;
    TokenId id = kNoToken;
  };
  struct TrieNode {
    std::uint32_t index;
    /// The token that ends here.
    TokenId id;
  };

  void add_to_trie(std::string_view token, TokenId id);
  void find_best_steps(std::string_view word, std::vector<Step>& steps) const;
  void append_unknown(std::string_view text, std::vector<TokenId>& ids) const;

  TokenTable tokens_;
  std::vector<double> scores_;
  /// By the parent's index × 256 + the byte. The root's index is 0.
  boost::unordered_flat_map<std::uint64_t, TrieNode> trie_;
  TokenId unknown_;
  double unknown_score_ = 0;
  bool falls_back_to_bytes_;
};

}  // namespace tactus::detail
