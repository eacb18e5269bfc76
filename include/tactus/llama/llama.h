#pragma once

#include "tactus/nn/block.h"
#include "tactus/tasks/family.h"

namespace tactus::llama {

/// What Llama and Qwen share: causal pre-norm blocks with RMSNorm, rotary positions, grouped heads
/// and SwiGLU.
class LlamaLike : public tasks::Family {
 public:
  /// How the rotary frequencies are scaled.
  enum class RopeType : std::uint8_t { Default, Llama3 };

  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                         const nn::Vocabulary& vocabulary) const override;
  bool is_causal() const override { return true; }
  tasks::Heads heads() const override;
  void declare(OptionSet& options) override;
  nlohmann::json fixed_settings() const override;
  void normalize_config(nlohmann::json& stored) const override;
  void complete_config(nlohmann::json& config) const override;
  std::optional<std::int64_t> padding() const override { return pad_token_id; }

  /// By default `num_attention_heads`.
  std::optional<std::int64_t> num_key_value_heads;
  /// By default `hidden_size` ÷ `num_attention_heads`.
  std::optional<std::int64_t> head_dim;
  double rms_norm_eps = 1e-6;
  double rope_theta = 10'000;
  RopeType rope_type = RopeType::Default;
  /// It applies with RopeType::Llama3.
  ops::RotaryScaling rope_scaling{.factor = 8};
  double attention_dropout = 0;
  std::optional<std::int64_t> pad_token_id;

 protected:
  explicit LlamaLike(std::int64_t positions);

  static tasks::Naming names_of(std::string model_type, std::string class_prefix);
  /// Without any bias.
  virtual nn::BlockOptions block() const;

 private:
  void declare_rope(OptionSet& options);
  nn::NormOptions norm() const { return {.epsilon = rms_norm_eps, .is_rms = true}; }
};

/// Llama (Touvron et al., 2023), and models of its architecture such as SmolLM2. The keys are those
/// of LlamaConfig.
class Llama final : public LlamaLike {
 public:
  Llama() : LlamaLike(2048) {}

  tasks::Naming naming() const override { return names_of("llama", "Llama"); }
  void declare(OptionSet& options) override;

  bool attention_bias = false;
  bool mlp_bias = false;

 private:
  nn::BlockOptions block() const override;
};

}  // namespace tactus::llama
