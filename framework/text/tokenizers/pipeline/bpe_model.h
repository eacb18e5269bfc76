#pragma once

#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/token_table.h"

namespace tactus::detail {

/// Byte-pair encoding: begins with a word's characters, and again and again joins the two
/// neighbours that come first in the list of merges.
class BpeModel final : public SubwordModel {
 public:
  BpeModel(const nlohmann::json& settings, const std::vector<std::string>& vocabulary);

  void encode(std::string_view word, std::vector<TokenId>& ids) const override;

 private:
  struct Merge {
    std::int32_t rank;
    TokenId result;
  };

  void add_merge(const nlohmann::json& entry, std::int32_t rank);
  const Merge* merge_of(TokenId left, TokenId right) const;
  void append_characters(std::string_view word, std::vector<TokenId>& ids) const;
  /// Leaves kNoToken in place of each token that was joined to the one before.
  void apply_merges(std::span<TokenId> ids) const;

  TokenTable tokens_;
  boost::unordered_flat_map<std::pair<TokenId, TokenId>, Merge> merges_;
  TokenId unknown_ = kNoToken;
  bool fuses_unknown_, falls_back_to_bytes_, prefers_whole_words_;
};

}  // namespace tactus::detail
