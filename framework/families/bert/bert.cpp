#include "tactus/bert/bert.h"

#include "tactus/nn/transformer.h"

namespace tactus::bert {

tasks::Naming Bert::naming() const {
  return {.model_type = "bert",
          .class_prefix = "Bert",
          .backbone = "bert",
          .layers = "encoder.layer",
          .has_pooler = true,
          .head_layer = "",
          // Those of Google's TensorFlow code.
          .aliases = {{"bert.embeddings.word_embeddings", "bert.embeddings.word_embeddings.weight"},
                      {"bert.embeddings.position_embeddings",
                       "bert.embeddings.position_embeddings.weight"},
                      {"bert.embeddings.token_type_embeddings",
                       "bert.embeddings.token_type_embeddings.weight"},
                      {"cls.predictions.output_bias", "cls.predictions.bias"},
                      {"cls.seq_relationship.output_weights", "cls.seq_relationship.weight"},
                      {"cls.seq_relationship.output_bias", "cls.seq_relationship.bias"},
                      {"cls.squad.output_weights", "qa_outputs.weight"},
                      {"cls.squad.output_bias", "qa_outputs.bias"},
                      {"output_weights", "classifier.weight"},
                      {"output_bias", "classifier.bias"}},
          .shapeless_keys = {"layer_norm_eps"},
          .packed_linears = {},
          // Google's configs have these, and no code reads them.
          .other_keys = {"directionality", "pooler_*", "embedding_size"}};
}

nn::EmbeddingOptions Bert::embeddings() const {
  return {.positions = max_position_embeddings,
          .token_types = type_vocab_size,
          .norm = {layer_norm_eps},
          .dropout = hidden_dropout_prob,
          .norm_path = "LayerNorm"};
}

std::unique_ptr<nn::Backbone> Bert::backbone(const nn::Scope& scope,
                                             const nn::Vocabulary& vocabulary) const {
  const nn::BlockOptions block{
      .attention = {.heads = num_attention_heads,
                    .projections = {"attention.self.query", "attention.self.key",
                                    "attention.self.value"},
                    .output = "attention.output.dense",
                    .dropout = attention_probs_dropout_prob},
      .mlp = {.inner_width = intermediate_size,
              .inputs = {"intermediate.dense"},
              .output = "output.dense"},
      .norm = {layer_norm_eps},
      .attention_norm = "attention.output.LayerNorm",
      .mlp_norm = "output.LayerNorm",
      .attention_output_dropout = hidden_dropout_prob,
      .mlp_output_dropout = hidden_dropout_prob};
  auto transformer = std::make_unique<nn::Transformer>(scope / "embeddings", vocabulary,
                                                       hidden_size, embeddings());
  for (std::int64_t i = 0; i < num_hidden_layers; ++i) {
    transformer->add_block(scope / "encoder.layer" / i, block);
  }
  return transformer;
}

tasks::Heads Bert::heads() const {
  const nn::ProjectionOptions pooler{.dense = "bert.pooler.dense",
                                     .activation = nn::Activation::Tanh};
  return {.language = {.transform = {.dense = "cls.predictions.transform.dense",
                                     .norm_path = "cls.predictions.transform.LayerNorm",
                                     .norm = {layer_norm_eps}},
                       .decoder = "cls.predictions.decoder",
                       .bias = "cls.predictions.bias"},
          .sequence = {.pooling = tasks::Pooling::First,
                       .projection = pooler,
                       .dropout = hidden_dropout_prob},
          .token = {.dropout = hidden_dropout_prob},
          .next_sentence =
              tasks::ClassifierHeadOptions{.projection = pooler, .output = "cls.seq_relationship"}};
}

void Bert::declare(OptionSet& options) {
  Family::declare(options);
  options.add("type_vocab_size", type_vocab_size, "Kinds of segment.")
      .at_least(1)
      .at_most(1024)
      .fixed();
  options
      .add("hidden_dropout_prob", hidden_dropout_prob,
           "Dropout after the embeddings and each block, and in a classifier.")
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

nlohmann::json Bert::fixed_settings() const {
  return {{"hidden_act", "gelu"}, {"position_embedding_type", "absolute"}, {"is_decoder", false}};
}

}  // namespace tactus::bert
