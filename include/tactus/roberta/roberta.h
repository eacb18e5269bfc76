#pragma once

#include "tactus/bert/bert.h"

namespace tactus::roberta {

/// RoBERTa (Liu et al., 2019): BERT's layers with other heads, and with positions that are counted
/// from the id of the padding.
class Roberta : public bert::Bert {
 public:
  /// With the sizes of roberta-base.
  Roberta();

  tasks::Naming naming() const override;
  tasks::Heads heads() const override;
  void declare(OptionSet& options) override;
  void normalize_config(nlohmann::json& stored) const override;
  std::optional<std::int64_t> padding() const override { return pad_token_id; }
  std::int64_t longest_sample() const override;

  /// By default the tokenizer's.
  std::optional<std::int64_t> pad_token_id;

 protected:
  nn::EmbeddingOptions embeddings() const override;
};

/// XLM-R (Conneau et al., 2020), which differs only in its names.
class XlmRoberta final : public Roberta {
 public:
  tasks::Naming naming() const override;
};

}  // namespace tactus::roberta
