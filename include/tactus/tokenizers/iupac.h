#pragma once

#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// A token for each residue of a protein, with TAPE's ids: `<pad>`, `<mask>`, `<cls>`, `<sep>`,
/// `<unk>`, then A to Z without J. Letter case and spaces make no difference.
class Iupac final : public Tokenizer {
 public:
  std::vector<TokenId> encode(std::string_view text) const override;
  std::string decode(std::span<const TokenId> ids) const override;
  std::int64_t size() const override;
  SpecialTokens special() const override {
    return {.pad = 0, .unknown = 4, .start = 2, .separator = 3, .mask = 1};
  }
  FileMap files() const override;
  /// Each residue.
  std::vector<std::string> words(std::string_view text) const override;
};

}  // namespace tactus
