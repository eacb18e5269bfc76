#pragma once

#include <optional>

#include "tactus/config/options.h"
#include "tactus/core/model_description.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// The options of TokenIds.
struct TokenIdsOptions {
  std::optional<std::int64_t> vocab_size;
  std::optional<std::int64_t> pad_id;
  std::optional<std::int64_t> cls_id;
  std::optional<std::int64_t> sep_id;
  std::optional<std::int64_t> mask_id;
  std::optional<std::int64_t> unk_id;

  void declare(OptionSet& options);
  /// Takes the values that are not set from a model that has this tokenizer.
  void complete_from(const detail::ModelDescription& model);
};

/// For data that is already tokenized: its text is the ids themselves, between spaces. A special
/// token that is given no id gets one after `vocab_size`.
class TokenIds final : public Tokenizer {
 public:
  using Options = TokenIdsOptions;
  explicit TokenIds(const Options& options);

  std::vector<TokenId> encode(std::string_view text) const override;
  std::string decode(std::span<const TokenId> ids) const override;
  std::int64_t size() const override { return size_; }
  SpecialTokens special() const override { return special_; }
  FileMap files() const override;

 private:
  std::int64_t size_;
  SpecialTokens special_{};
};

}  // namespace tactus
