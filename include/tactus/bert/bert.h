#pragma once

#include "tactus/tasks/family.h"

namespace tactus::bert {

/// BERT (Devlin et al., 2019), with the keys and the defaults of Hugging Face's BertConfig.
class Bert : public tasks::Family {
 public:
  tasks::Naming naming() const override;
  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                         const nn::Vocabulary& vocabulary) const override;
  tasks::Heads heads() const override;
  void declare(OptionSet& options) override;
  nlohmann::json fixed_settings() const override;

  std::int64_t type_vocab_size = 2;
  double hidden_dropout_prob = 0.1;
  double attention_probs_dropout_prob = 0.1;
  double layer_norm_eps = 1e-12;

 protected:
  virtual nn::EmbeddingOptions embeddings() const;
};

}  // namespace tactus::bert
