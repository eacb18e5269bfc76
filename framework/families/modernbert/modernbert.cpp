#include "tactus/modernbert/modernbert.h"

#include <cmath>
#include <format>

#include "core/unknown_keys.h"
#include "tactus/core/errors.h"
#include "tactus/nn/transformer.h"

namespace tactus::modernbert {
namespace {

using nlohmann::json;

constexpr const char* kGlobal = "full_attention";
constexpr const char* kLocal = "sliding_attention";

json layer_types(std::int64_t layers, std::int64_t period) {
  json types = json::array();
  for (std::int64_t i = 0; i < layers; ++i) types.push_back(i % period == 0 ? kGlobal : kLocal);
  return types;
}

// Version 5 of transformers lists every layer, where version 4 gives the period.
void read_layer_types(json& stored) {
  const json types = stored["layer_types"];
  if (types.is_null()) return;
  const std::int64_t count = std::ssize(types);
  const auto has_period = [&](std::int64_t period) { return types == layer_types(count, period); };
  const json stated = stored.value("global_attn_every_n_layers", json());
  if (stated.is_number_integer() && stated > 0 && has_period(stated.get<std::int64_t>())) return;
  for (std::int64_t period = 1; period <= count; ++period) {
    if (!has_period(period)) continue;
    stored["global_attn_every_n_layers"] = period;
    return;
  }
  throw InputError(
      std::format("layer_types must have {} at equal steps from the first layer", kGlobal));
}

// Version 5 of transformers has a table for each type of layer, where version 4 has two keys.
void read_thetas(json& stored) {
  if (stored.contains("local_rope_theta") && stored["local_rope_theta"].is_null()) {
    stored["local_rope_theta"] =
        stored.value("global_rope_theta", json(ModernBert().global_rope_theta));
  }
  const json parameters = stored["rope_parameters"];
  detail::refuse_unknown_keys(parameters, {kGlobal, kLocal}, "rope_parameters");
  for (const auto& [type, key] :
       {std::pair{kGlobal, "global_rope_theta"}, {kLocal, "local_rope_theta"}}) {
    if (!parameters.contains(type) || !parameters[type].is_object()) continue;
    if (const json kind = parameters[type].value("rope_type", json("default")); kind != "default") {
      throw InputError(
          std::format("rope_type is {}, and only \"default\" is supported", kind.dump()));
    }
    detail::refuse_unknown_keys(parameters[type], {"rope_type", "rope_theta"}, "rope_parameters");
    if (parameters[type].contains("rope_theta")) stored[key] = parameters[type]["rope_theta"];
  }
}

}  // namespace

ModernBert::ModernBert() {
  num_hidden_layers = 22;
  intermediate_size = 1152;
  max_position_embeddings = 8192;
}

tasks::Naming ModernBert::naming() const {
  return {.model_type = "modernbert",
          .class_prefix = "ModernBert",
          .backbone = "model",
          .word_embeddings = "embeddings.tok_embeddings",
          .shapeless_keys = {"global_attn_every_n_layers", "local_attention", "global_rope_theta",
                             "local_rope_theta", "norm_eps"},
          .token_keys = {{"bos_token_id", &SpecialTokens::start},
                         {"cls_token_id", &SpecialTokens::start},
                         {"eos_token_id", &SpecialTokens::separator},
                         {"sep_token_id", &SpecialTokens::separator}},
          .packed_linears = {"*.Wqkv", "*.Wi"},
          // transformers reads neither of the first two, and the others choose its kernels.
          .other_keys = {"layer_norm_eps", "position_embedding_type", "deterministic_flash_attn",
                         "reference_compile", "repad_logits_with_grad", "sparse_pred*"}};
}

double ModernBert::output_deviation() const {
  return initializer_range / std::sqrt(2 * num_hidden_layers);
}

nn::BlockOptions ModernBert::block(std::int64_t index) const {
  const bool is_global = index % global_attn_every_n_layers == 0;
  return {.attention = {.heads = num_attention_heads,
                        .projections = {"attn.Wqkv"},
                        .output = "attn.Wo",
                        .has_bias = attention_bias,
                        .dropout = attention_dropout,
                        .window = is_global ? std::nullopt : std::optional(local_attention / 2),
                        .rotary_theta = is_global ? global_rope_theta : local_rope_theta,
                        .output_deviation = output_deviation()},
          .mlp = {.inner_width = intermediate_size,
                  .inputs = {"mlp.Wi"},
                  .output = "mlp.Wo",
                  .has_bias = mlp_bias,
                  .activation = ops::Nonlinearity::Geglu,
                  .dropout = mlp_dropout,
                  .output_deviation = output_deviation()},
          .is_pre_norm = true,
          .norm = norm(),
          // The embeddings have just been normalized.
          .attention_norm = index == 0 ? "" : "attn_norm",
          .attention_output_dropout = attention_dropout};
}

std::unique_ptr<nn::Backbone> ModernBert::backbone(const nn::Scope& scope,
                                                   const nn::Vocabulary& vocabulary) const {
  const nn::EmbeddingOptions embeddings{
      .norm = norm(), .dropout = embedding_dropout, .words_path = "tok_embeddings"};
  auto transformer =
      std::make_unique<nn::Transformer>(scope / "embeddings", vocabulary, hidden_size, embeddings);
  for (std::int64_t i = 0; i < num_hidden_layers; ++i) {
    transformer->add_block(scope / "layers" / i, block(i));
  }
  transformer->add_final_norm(scope, "final_norm", norm());
  return transformer;
}

tasks::Heads ModernBert::heads() const {
  const nn::ProjectionOptions projection{.dense = "head.dense",
                                         .norm_path = "head.norm",
                                         .norm = norm(),
                                         .has_bias = classifier_bias,
                                         .deviation = output_deviation()};
  const tasks::ClassifierHeadOptions classifier{.pooling = classifier_pooling,
                                                .projection = projection,
                                                .deviation = 1 / std::sqrt(hidden_size)};
  return {.language = {.transform = projection, .bias = decoder_bias ? "decoder.bias" : ""},
          .sequence = classifier,
          .token = classifier,
          .answer_span = classifier};
}

void ModernBert::declare(OptionSet& options) {
  Family::declare(options);
  options
      .add("global_attn_every_n_layers", global_attn_every_n_layers,
           "The first of every so many layers sees the whole sequence.")
      .at_least(1)
      .fixed();
  options
      .add("local_attention", local_attention,
           "The other layers see half as many tokens to each side.")
      .at_least(2)
      .fixed();
  options
      .add("global_rope_theta", global_rope_theta,
           "The base of the rotary positions in global layers.")
      .above(0)
      .fixed();
  options.add("local_rope_theta", local_rope_theta, "The same in the other layers.")
      .above(0)
      .fixed();
  options
      .add("initializer_cutoff_factor", initializer_cutoff_factor,
           "New weights lie within so many standard deviations.")
      .above(0)
      .fixed();
  options.add("norm_eps", norm_eps, "Added to the variance in LayerNorm.").above(0).fixed();
  options.add("norm_bias", norm_bias, "Whether the norms have biases.").fixed();
  options.add("attention_bias", attention_bias, "Whether attention has biases.").fixed();
  options.add("mlp_bias", mlp_bias, "Whether the feed-forward blocks have biases.").fixed();
  options.add("decoder_bias", decoder_bias, "Whether the decoder of `masked_lm` has a bias.")
      .fixed();
  options
      .add("classifier_bias", classifier_bias, "Whether the first layer of each head has a bias.")
      .fixed();
  options.add("embedding_dropout", embedding_dropout, "Dropout after the embeddings.")
      .at_least(0)
      .below(1);
  options
      .add("attention_dropout", attention_dropout,
           "Dropout on the attention weights, and after attention.")
      .at_least(0)
      .below(1);
  options.add("mlp_dropout", mlp_dropout, "Dropout inside the feed-forward blocks.")
      .at_least(0)
      .below(1);
  options
      .add_choice("classifier_pooling", classifier_pooling, {"cls", "mean"},
                  "Whether a classifier reads the first token or the mean of all.")
      .fixed();
}

json ModernBert::fixed_settings() const {
  return {{"hidden_activation", "gelu"}, {"classifier_activation", "gelu"}};
}

void ModernBert::normalize_config(json& stored) const {
  if (!stored["rope_scaling"].is_null()) throw InputError("rope_scaling is not supported");
  // The encoders of Ettin, which shares its config with decoders.
  if (stored["causal_mask"] == false) stored.erase("causal_mask");
  read_layer_types(stored);
  read_thetas(stored);
}

void ModernBert::complete_config(json& config) const {
  config["layer_types"] = layer_types(num_hidden_layers, global_attn_every_n_layers);
  config["rope_parameters"] = {
      {kGlobal, {{"rope_type", "default"}, {"rope_theta", global_rope_theta}}},
      {kLocal, {{"rope_type", "default"}, {"rope_theta", local_rope_theta}}}};
}

}  // namespace tactus::modernbert
