#pragma once

#include "tactus/nn/block.h"
#include "tactus/tasks/family.h"

namespace tactus::modernbert {

/// ModernBERT (Warner et al., 2024): pre-norm blocks with rotary positions and GeGLU, most of which
/// see only a sliding window. The keys and the defaults are those of ModernBertConfig.
class ModernBert final : public tasks::Family {
 public:
  ModernBert();

  tasks::Naming naming() const override;
  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                         const nn::Vocabulary& vocabulary) const override;
  tasks::Heads heads() const override;
  nn::Initializer initializer() const override {
    return {initializer_range, initializer_cutoff_factor};
  }
  void declare(OptionSet& options) override;
  nlohmann::json fixed_settings() const override;
  void normalize_config(nlohmann::json& stored) const override;
  void complete_config(nlohmann::json& config) const override;

  std::int64_t global_attn_every_n_layers = 3;
  std::int64_t local_attention = 128;
  double global_rope_theta = 160'000;
  double local_rope_theta = 10'000;
  double initializer_cutoff_factor = 2;
  double norm_eps = 1e-5;
  bool norm_bias = false;
  bool attention_bias = false;
  bool mlp_bias = false;
  bool decoder_bias = true;
  bool classifier_bias = false;
  double embedding_dropout = 0;
  double attention_dropout = 0;
  double mlp_dropout = 0;
  tasks::Pooling classifier_pooling = tasks::Pooling::First;

 private:
  nn::NormOptions norm() const { return {norm_eps, norm_bias}; }
  /// Of the layers that write to the residual stream.
  double output_deviation() const;
  nn::BlockOptions block(std::int64_t index) const;
};

}  // namespace tactus::modernbert
