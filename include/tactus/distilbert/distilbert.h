#pragma once

#include "tactus/tasks/family.h"

namespace tactus::distilbert {

/// DistilBERT (Sanh et al., 2019): half of BERT's layers, and no token types. Its config calls the
/// sizes `n_layers`, `dim`, `n_heads` and `hidden_dim`.
class DistilBert final : public tasks::Family {
 public:
  DistilBert() { num_hidden_layers = 6; }

  tasks::Naming naming() const override;
  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                         const nn::Vocabulary& vocabulary) const override;
  tasks::Heads heads() const override;
  void declare(OptionSet& options) override;
  nlohmann::json fixed_settings() const override { return {{"activation", "gelu"}}; }

  double dropout = 0.1;
  double attention_dropout = 0.1;
};

}  // namespace tactus::distilbert
