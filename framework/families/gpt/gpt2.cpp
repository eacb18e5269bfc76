#include "tactus/gpt/gpt2.h"

#include <cmath>

#include "tactus/nn/transformer.h"

namespace tactus::gpt {
namespace {

constexpr std::int64_t kUsualWidening = 4;

}  // namespace

tasks::Naming Gpt2::naming() const {
  return {.model_type = "gpt2",
          .class_prefix = "GPT2",
          .causal_lm_suffix = "LMHeadModel",
          .backbone = "transformer",
          .embeddings = "wte",
          .word_embeddings = "wte",
          .layers = "h",
          .final_norm = "ln_f",
          .other_parts = {"wpe"},
          .computed = {"*.attn.bias", "*.attn.masked_bias"},
          .layers_key = "n_layer",
          .width_key = "n_embd",
          .heads_key = "n_head",
          .inner_width_key = "n_inner",
          .positions_key = "n_positions",
          .shapeless_keys = {"layer_norm_epsilon"},
          .token_keys = {{"bos_token_id", &SpecialTokens::start},
                         {"eos_token_id", &SpecialTokens::separator}},
          .packed_linears = {"*.c_attn"},
          // Those of a head that Tactus does not have, of early versions, and of rounding.
          .other_keys = {"summary_*", "n_ctx", "n_special", "predict_special_tokens",
                         "reorder_and_upcast_attn"}};
}

std::unique_ptr<nn::Backbone> Gpt2::backbone(const nn::Scope& scope,
                                             const nn::Vocabulary& vocabulary) const {
  const nn::NormOptions norm{layer_norm_epsilon};
  // Each half of each block adds to the residual stream.
  const double output_deviation = initializer_range / std::sqrt(2 * num_hidden_layers);
  const nn::EmbeddingOptions embeddings{.positions = max_position_embeddings,
                                        .dropout = embd_pdrop,
                                        .words_path = "wte",
                                        .positions_path = "wpe",
                                        .norm_path = ""};
  const nn::BlockOptions block{.attention = {.heads = num_attention_heads,
                                             .projections = {"attn.c_attn"},
                                             .output = "attn.c_proj",
                                             .dropout = attn_pdrop,
                                             .is_causal = true,
                                             .output_deviation = output_deviation},
                               .mlp = {.inner_width = intermediate_size,
                                       .inputs = {"mlp.c_fc"},
                                       .output = "mlp.c_proj",
                                       .activation = ops::Nonlinearity::TanhGelu,
                                       .output_deviation = output_deviation},
                               .is_pre_norm = true,
                               .norm = norm,
                               .attention_norm = "ln_1",
                               .mlp_norm = "ln_2",
                               .attention_output_dropout = resid_pdrop,
                               .mlp_output_dropout = resid_pdrop};

  // No row of its embeddings is set aside for padding.
  auto transformer = std::make_unique<nn::Transformer>(scope, nn::Vocabulary{vocabulary.size},
                                                       hidden_size, embeddings);
  for (std::int64_t i = 0; i < num_hidden_layers; ++i) {
    transformer->add_block(scope.with_layout(nn::WeightLayout::InByOut) / "h" / i, block);
  }
  transformer->add_final_norm(scope, "ln_f", norm);
  return transformer;
}

tasks::Heads Gpt2::heads() const {
  return {.language = {.transform = {}, .decoder = "lm_head", .bias = ""},
          .sequence = {.pooling = tasks::Pooling::Last,
                       .dropout_key = "",
                       .output = "score",
                       .has_bias = false},
          .token = {.dropout = 0.1}};
}

void Gpt2::declare(OptionSet& options) {
  Family::declare(options);
  options.review({"n_embd"}, [this](Review& review) {
    if (!review.given("n_inner")) intermediate_size = kUsualWidening * hidden_size;
  });
  options.add("layer_norm_epsilon", layer_norm_epsilon, "Added to the variance in LayerNorm.")
      .above(0)
      .fixed();
  options
      .add("tie_word_embeddings", tie_word_embeddings,
           "Whether the word embeddings also score the next token.")
      .fixed();
  options.add("embd_pdrop", embd_pdrop, "Dropout after the embeddings.").at_least(0).below(1);
  options.add("attn_pdrop", attn_pdrop, "Dropout on the attention weights.").at_least(0).below(1);
  options.add("resid_pdrop", resid_pdrop, "Dropout on what each half of a block adds.")
      .at_least(0)
      .below(1);
  options.add("pad_token_id", pad_token_id, "A classifier skips it at the end of a text.")
      .at_least(0)
      .by_default("the tokenizer's");
}

nlohmann::json Gpt2::fixed_settings() const {
  return {{"activation_function", "gelu_new"},
          {"scale_attn_weights", true},
          {"scale_attn_by_inverse_layer_idx", false}};
}

void Gpt2::normalize_config(nlohmann::json& stored) const {
  if (stored["pad_token_id"].is_null()) stored.erase("pad_token_id");
  if (!stored["n_inner"].is_null()) return;
  const nlohmann::json width = stored.value("n_embd", nlohmann::json());
  stored["n_inner"] =
      kUsualWidening * (width.is_number_integer() ? width.get<int>() : Gpt2().hidden_size);
}

}  // namespace tactus::gpt
