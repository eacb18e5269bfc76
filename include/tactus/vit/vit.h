#pragma once

#include "tactus/tasks/family.h"

namespace tactus::vit {

/// The Vision Transformer (Dosovitskiy et al., 2021), with the keys and the defaults of Hugging
/// Face's ViTConfig.
class Vit : public tasks::Family {
 public:
  tasks::Naming naming() const override;
  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                         const nn::Vocabulary& vocabulary) const override;
  bool reads_images() const override { return true; }
  images::Preprocessing preprocessing(
      const std::optional<images::Preprocessing>& stored) const override;
  tasks::Heads heads() const override;
  void declare(OptionSet& options) override;
  nlohmann::json fixed_settings() const override;
  void normalize_config(nlohmann::json& stored) const override;
  /// Interpolates positions that were learnt for another image_size.
  void fit_weights(TensorMap& stored) const override;

  std::int64_t image_size = 224;
  std::int64_t patch_size = 16;
  bool qkv_bias = true;
  double hidden_dropout_prob = 0;
  double attention_probs_dropout_prob = 0;
  double layer_norm_eps = 1e-12;
};

}  // namespace tactus::vit
