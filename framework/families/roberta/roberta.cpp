#include "tactus/roberta/roberta.h"

namespace tactus::roberta {
namespace {

constexpr std::int64_t kUsualPadding = 1;

}  // namespace

Roberta::Roberta() {
  max_position_embeddings = 514;
  type_vocab_size = 1;
  layer_norm_eps = 1e-5;
}

tasks::Naming Roberta::naming() const {
  return {.model_type = "roberta",
          .class_prefix = "Roberta",
          .backbone = "roberta",
          .layers = "encoder.layer",
          .has_pooler = true,
          .shapeless_keys = {"layer_norm_eps"},
          .token_keys = {{"bos_token_id", &SpecialTokens::start},
                         {"eos_token_id", &SpecialTokens::separator}},
          .packed_linears = {},
          .other_keys = Bert::naming().other_keys};
}

tasks::Heads Roberta::heads() const {
  return {
      .language = {.transform = {.dense = "lm_head.dense",
                                 .norm_path = "lm_head.layer_norm",
                                 .norm = {layer_norm_eps}},
                   .decoder = "lm_head.decoder",
                   .bias = "lm_head.bias"},
      .sequence = {.pooling = tasks::Pooling::First,
                   .projection = {.dense = "classifier.dense", .activation = nn::Activation::Tanh},
                   .dropout = hidden_dropout_prob,
                   .drops_input = true,
                   .output = "classifier.out_proj"},
      .token = {.dropout = hidden_dropout_prob}};
}

void Roberta::declare(OptionSet& options) {
  Bert::declare(options);
  options.add("pad_token_id", pad_token_id, "Positions are counted from the number after it.")
      .at_least(0)
      .fixed()
      .by_default("the tokenizer's");
}

// What RobertaConfig assumes for a key that is left out is BERT's, and not what roberta-base has.
void Roberta::normalize_config(nlohmann::json& stored) const {
  const Bert assumed;
  stored.emplace("max_position_embeddings", assumed.max_position_embeddings);
  stored.emplace("type_vocab_size", assumed.type_vocab_size);
  stored.emplace("layer_norm_eps", assumed.layer_norm_eps);
  stored.emplace("pad_token_id", kUsualPadding);
}

std::int64_t Roberta::longest_sample() const {
  return max_position_embeddings - pad_token_id.value_or(kUsualPadding) - 1;
}

nn::EmbeddingOptions Roberta::embeddings() const {
  nn::EmbeddingOptions options = Bert::embeddings();
  options.counts_from_padding = true;
  options.allows_untyped_pairs = true;
  return options;
}

tasks::Naming XlmRoberta::naming() const {
  tasks::Naming names = Roberta::naming();
  names.model_type = "xlm-roberta";
  names.class_prefix = "XLMRoberta";
  return names;
}

}  // namespace tactus::roberta
