#pragma once

#include "tactus/tasks/family.h"

namespace tactus::gpt {

/// GPT-2 (Radford et al., 2019): learnt positions, and causal pre-norm blocks. The keys and the
/// defaults are those of GPT2Config.
class Gpt2 final : public tasks::Family {
 public:
  Gpt2() { max_position_embeddings = 1024; }

  tasks::Naming naming() const override;
  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                         const nn::Vocabulary& vocabulary) const override;
  bool is_causal() const override { return true; }
  tasks::Heads heads() const override;
  void declare(OptionSet& options) override;
  nlohmann::json fixed_settings() const override;
  void normalize_config(nlohmann::json& stored) const override;
  std::optional<std::int64_t> padding() const override { return pad_token_id; }

  double layer_norm_epsilon = 1e-5;
  double embd_pdrop = 0.1;
  double attn_pdrop = 0.1;
  double resid_pdrop = 0.1;
  std::optional<std::int64_t> pad_token_id;
};

}  // namespace tactus::gpt
