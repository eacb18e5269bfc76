#include "tactus/llama/llama.h"

#include <array>
#include <format>

#include "core/unknown_keys.h"
#include "tactus/core/errors.h"
#include "tactus/nn/transformer.h"

namespace tactus::llama {
namespace {

using nlohmann::json;

// Those of Llama 3's scaling in config.json. A recipe has them with "rope_" in front.
constexpr std::array kScalingKeys = {"factor", "low_freq_factor", "high_freq_factor",
                                     "original_max_position_embeddings"};

// Version 5 of transformers has `rope_parameters`, where version 4 has `rope_scaling`.
void read_rope(json& stored) {
  const json rope = stored.value("rope_scaling", stored.value("rope_parameters", json::object()));
  if (!rope.is_object()) {
    throw InputError(std::format("the rotary settings are {}, and not a table", rope.dump()));
  }
  const json type = rope.value("rope_type", rope.value("type", json("default")));
  if (type != "default" && type != "llama3") {
    throw InputError(std::format(
        R"(rope_type is {}, and only "default" and "llama3" are supported)", type.dump()));
  }
  const json share =
      rope.value("partial_rotary_factor", stored.value("partial_rotary_factor", json(1)));
  if (share != 1) {
    throw InputError(
        std::format("partial_rotary_factor is {}, and only 1 is supported", share.dump()));
  }
  std::vector<std::string> known = {"rope_type", "type", "rope_theta", "partial_rotary_factor"};
  known.insert(known.end(), kScalingKeys.begin(), kScalingKeys.end());
  detail::refuse_unknown_keys(rope, known, "the rotary settings");

  stored["rope_type"] = type;
  if (rope.contains("rope_theta")) stored["rope_theta"] = rope["rope_theta"];
  if (type == "default") return;
  for (const std::string key : kScalingKeys) {
    if (!rope.contains(key)) {
      throw InputError(R"(rope_type is "llama3", but its )" + key + " is missing");
    }
    stored["rope_" + key] = rope[key];
  }
}

void refuse_sliding_windows(const json& stored) {
  if (stored.value("use_sliding_window", json(false)) != false) {
    throw InputError("use_sliding_window is true, and only false is supported");
  }
  for (const json& type : stored.value("layer_types", json())) {
    if (type != "full_attention") {
      throw InputError("layer_types has " + type.dump() +
                       R"(, and only "full_attention" is supported)");
    }
  }
}

// Version 4's table, from a recipe's keys.
json scaling_table(const json& keys) {
  json table = {{"rope_type", "llama3"}};
  for (const std::string key : kScalingKeys) table[key] = keys.at("rope_" + key);
  return table;
}

}  // namespace

LlamaLike::LlamaLike(std::int64_t positions) {
  max_position_embeddings = positions;
  tie_word_embeddings = false;
}

tasks::Naming LlamaLike::names_of(std::string model_type, std::string class_prefix) {
  return {.model_type = std::move(model_type),
          .class_prefix = std::move(class_prefix),
          .backbone = "model",
          .embeddings = "embed_tokens",
          .word_embeddings = "embed_tokens",
          .final_norm = "norm",
          .computed = {"*rotary_emb.inv_freq"},
          .shapeless_keys = {"rms_norm_eps", "rope_theta", "rope_scaling"},
          .token_keys = {{"bos_token_id", &SpecialTokens::start},
                         {"eos_token_id", &SpecialTokens::separator}},
          .packed_linears = {},
          .other_keys = {"partial_rotary_factor", "layer_types", "use_sliding_window",
                         "max_window_layers", "pretraining_tp", "is_llama_config",
                         "max_sequence_length"}};
}

nn::BlockOptions LlamaLike::block() const {
  return {.attention = {.heads = num_attention_heads,
                        .key_heads = num_key_value_heads,
                        .head_width = head_dim,
                        .projections = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                        .output = "self_attn.o_proj",
                        .has_bias = false,
                        .norm = norm(),
                        .dropout = attention_dropout,
                        .is_causal = true,
                        .rotary_theta = rope_theta,
                        .rotary_scaling =
                            rope_type == RopeType::Llama3 ? rope_scaling : ops::RotaryScaling()},
          .mlp = {.inner_width = intermediate_size,
                  .inputs = {"mlp.gate_proj", "mlp.up_proj"},
                  .output = "mlp.down_proj",
                  .has_bias = false,
                  .activation = ops::Nonlinearity::Swiglu},
          .is_pre_norm = true,
          .norm = norm(),
          .attention_norm = "input_layernorm",
          .mlp_norm = "post_attention_layernorm"};
}

std::unique_ptr<nn::Backbone> LlamaLike::backbone(const nn::Scope& scope,
                                                  const nn::Vocabulary& vocabulary) const {
  // The tokenizer's padding is often its end token too, whose row must be trained.
  auto transformer = std::make_unique<nn::Transformer>(
      scope, nn::Vocabulary{vocabulary.size, pad_token_id}, hidden_size,
      nn::EmbeddingOptions{.words_path = "embed_tokens", .norm_path = ""});
  for (std::int64_t i = 0; i < num_hidden_layers; ++i) {
    transformer->add_block(scope / "layers" / i, block());
  }
  transformer->add_final_norm(scope, "norm", norm());
  return transformer;
}

tasks::Heads LlamaLike::heads() const {
  return {.language = {.transform = {}, .decoder = "lm_head", .bias = ""},
          .sequence = {.pooling = tasks::Pooling::Last,
                       .dropout_key = "",
                       .output = "score",
                       .has_bias = false},
          .token = {.dropout = 0.1, .output = "score"}};
}

void LlamaLike::declare(OptionSet& options) {
  Family::declare(options);
  options.add("num_key_value_heads", num_key_value_heads, "It must divide `num_attention_heads`.")
      .at_least(1)
      .at_most(1024)
      .fixed()
      .by_default("`num_attention_heads`");
  Option& width = options.add("head_dim", head_dim, "The width of each head.")
                      .at_least(2)
                      .at_most(65536)
                      .fixed();
  if (!head_dim) width.by_default("`hidden_size` ÷ `num_attention_heads`");
  options.add("rms_norm_eps", rms_norm_eps, "Added to the mean square in RMSNorm.")
      .above(0)
      .fixed();
  declare_rope(options);
  options
      .add("tie_word_embeddings", tie_word_embeddings,
           "Whether the word embeddings also score the next token.")
      .fixed();
  options.add("attention_dropout", attention_dropout, "Dropout on the attention weights.")
      .at_least(0)
      .below(1);
  options
      .add("pad_token_id", pad_token_id,
           "Looking it up trains no embedding, and a classifier skips it at the end of a text.")
      .at_least(0)
      .by_default("none");
}

void LlamaLike::declare_rope(OptionSet& options) {
  options.add("rope_theta", rope_theta, "The base of the rotary positions.").above(0).fixed();
  options
      .add_choice("rope_type", rope_type, {"default", "llama3"},
                  "`llama3` slows the slow rotations further, by the next four keys.")
      .fixed();
  options.add("rope_factor", rope_scaling.factor, "How much slower they become.")
      .at_least(1)
      .fixed();
  options
      .add("rope_low_freq_factor", rope_scaling.low_freq_factor,
           "Those with fewer turns in the original context are slowed fully.")
      .above(0)
      .fixed();
  options
      .add("rope_high_freq_factor", rope_scaling.high_freq_factor,
           "Those with more turns are left alone.")
      .fixed()
      .check([this] {
        if (rope_scaling.high_freq_factor <= rope_scaling.low_freq_factor) {
          throw InputError("expected more than rope_low_freq_factor");
        }
      });
  options
      .add("rope_original_max_position_embeddings", rope_scaling.original_context,
           "The original context.")
      .at_least(1)
      .fixed();
}

json LlamaLike::fixed_settings() const { return {{"hidden_act", "silu"}}; }

void LlamaLike::normalize_config(json& stored) const {
  std::erase_if(stored.get_ref<json::object_t&>(),
                [](const auto& entry) { return entry.second.is_null(); });
  // Older conversions have -1 for none.
  if (stored.value("pad_token_id", json(0)) < 0) stored.erase("pad_token_id");
  // Other programs' variants, which are unknown keys if they are on.
  for (const char* const key : {"rope_interleaved", "rope_traditional", "use_mrope"}) {
    if (stored.value(key, json()) == false) stored.erase(key);
  }
  // No shape shows the number of heads, and transformers assumes that of the first Llama.
  stored.emplace("num_attention_heads", 32);
  refuse_sliding_windows(stored);
  read_rope(stored);
  stored["rope_scaling"] = stored["rope_type"] == "default" ? json() : scaling_table(stored);
}

void LlamaLike::complete_config(json& config) const {
  config["num_key_value_heads"] = num_key_value_heads.value_or(num_attention_heads);
  json rope =
      rope_type == RopeType::Llama3 ? scaling_table(config) : json{{"rope_type", "default"}};
  config["rope_scaling"] = rope_type == RopeType::Llama3 ? rope : json();
  rope["rope_theta"] = rope_theta;
  config["rope_parameters"] = rope;
  config.erase("rope_type");
  for (const std::string key : kScalingKeys) config.erase("rope_" + key);
}

nn::BlockOptions Llama::block() const {
  nn::BlockOptions options = LlamaLike::block();
  options.attention.has_bias = attention_bias;
  options.mlp.has_bias = mlp_bias;
  return options;
}

void Llama::declare(OptionSet& options) {
  LlamaLike::declare(options);
  options.add("attention_bias", attention_bias, "Whether attention has biases.").fixed();
  options.add("mlp_bias", mlp_bias, "Whether the feed-forward blocks have biases.").fixed();
}

}  // namespace tactus::llama
