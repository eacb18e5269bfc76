#include "tactus/vit/vit.h"

#include <cmath>
#include <format>

#include "tactus/nn/patches.h"
#include "tactus/nn/transformer.h"
#include "weights/lazy_tensor.h"

namespace tactus::vit {

tasks::Naming Vit::naming() const {
  return {.model_type = "vit",
          .class_prefix = "ViT",
          .backbone = "vit",
          .layers = "encoder.layer",
          .final_norm = "layernorm",
          .has_pooler = true,
          .positions_key = "",
          .shapeless_keys = {"layer_norm_eps"},
          .packed_linears = {},
          // These are of the pooler and of masked image modelling, which a classifier has not.
          .other_keys = {"pooler_act", "pooler_output_size", "encoder_stride"}};
}

std::unique_ptr<nn::Backbone> Vit::backbone(const nn::Scope& scope,
                                            const nn::Vocabulary& /*vocabulary*/) const {
  if (patch_size > image_size) {
    throw InputError(std::format("the model's patch_size ({}) is larger than its image_size ({})",
                                 patch_size, image_size));
  }
  const nn::BlockOptions block{
      .attention = {.heads = num_attention_heads,
                    .projections = {"attention.attention.query", "attention.attention.key",
                                    "attention.attention.value"},
                    .output = "attention.output.dense",
                    .has_bias = qkv_bias,
                    .output_has_bias = true,
                    .dropout = attention_probs_dropout_prob},
      .mlp = {.inner_width = intermediate_size,
              .inputs = {"intermediate.dense"},
              .output = "output.dense"},
      .is_pre_norm = true,
      .norm = {layer_norm_eps},
      .attention_norm = "layernorm_before",
      .mlp_norm = "layernorm_after",
      .attention_output_dropout = hidden_dropout_prob,
      .mlp_output_dropout = hidden_dropout_prob};
  auto transformer = std::make_unique<nn::Transformer>(
      std::make_unique<nn::Patches>(scope / "embeddings", hidden_size,
                                    nn::PatchOptions{patch_size, image_size, hidden_dropout_prob}));
  for (std::int64_t i = 0; i < num_hidden_layers; ++i) {
    transformer->add_block(scope / "encoder.layer" / i, block);
  }
  transformer->add_final_norm(scope, "layernorm", block.norm);
  return transformer;
}

images::Preprocessing Vit::preprocessing(const std::optional<images::Preprocessing>& stored) const {
  const images::Size size{image_size, image_size};
  if (stored) return stored->with_size(size);
  return {.size = size, .mean = {0.5, 0.5, 0.5}, .std = {0.5, 0.5, 0.5}};
}

tasks::Heads Vit::heads() const {
  return {.sequence = {.pooling = tasks::Pooling::First, .dropout_key = ""}};
}

void Vit::declare(OptionSet& options) {
  Family::declare(options);
  options
      .add("image_size", image_size,
           "The side of its square images. The positions of `from` are interpolated to suit it.")
      .at_least(1)
      .at_most(4096)
      .fixed();
  options.add("patch_size", patch_size, "The side of the squares that become tokens.")
      .at_least(1)
      .at_most(256)
      .fixed();
  options.add("qkv_bias", qkv_bias, "Whether queries, keys and values have a bias.").fixed();
  options
      .add("hidden_dropout_prob", hidden_dropout_prob,
           "Dropout after the embeddings and each half of a block.")
      .at_least(0)
      .below(1);
  options
      .add("attention_probs_dropout_prob", attention_probs_dropout_prob,
           "Dropout on the attention weights.")
      .at_least(0)
      .below(1);
  options.add("layer_norm_eps", layer_norm_eps, "Added to the variance in LayerNorm.")
      .above(0)
      .fixed();
}

nlohmann::json Vit::fixed_settings() const { return {{"hidden_act", "gelu"}, {"num_channels", 3}}; }

void Vit::normalize_config(nlohmann::json& stored) const {
  for (const char* const key : {"image_size", "patch_size"}) {
    if (!stored.contains(key) || !stored[key].is_array()) continue;
    const nlohmann::json sides = stored[key];
    if (sides.size() != 2 || sides[0] != sides[1]) {
      throw InputError(std::format("{} is {}, and only a square is supported", key, sides.dump()));
    }
    stored[key] = sides[0];
  }
}

void Vit::fit_weights(TensorMap& stored) const {
  const auto found = stored.find("vit.embeddings.position_embeddings");
  if (found == stored.end() || found->second.dim() != 3 || found->second.size(0) != 1) return;
  at::Tensor& positions = found->second;
  const std::int64_t patches = positions.size(1) - 1;
  const std::int64_t their_side = std::llround(std::sqrt(std::max<std::int64_t>(patches, 1)));
  const std::int64_t side = image_size / patch_size;
  if (side == 0 || their_side == side || their_side * their_side != patches ||
      positions.numel() == 0) {
    return;
  }
  positions = nn::resized_positions(detail::materialized(positions), side, side);
}

}  // namespace tactus::vit
