#include "tactus/distilbert/distilbert.h"

#include "tactus/nn/transformer.h"

namespace tactus::distilbert {
namespace {

// No key of its config sets this.
constexpr nn::NormOptions kNorm{.epsilon = 1e-12};

}  // namespace

tasks::Naming DistilBert::naming() const {
  return {.model_type = "distilbert",
          .class_prefix = "DistilBert",
          .backbone = "distilbert",
          .layers = "transformer.layer",
          .layers_key = "n_layers",
          .width_key = "dim",
          .heads_key = "n_heads",
          .inner_width_key = "hidden_dim",
          .packed_linears = {},
          // Heads read the first two. Stored positions have their sinusoids already.
          .other_keys = {"qa_dropout", "seq_classif_dropout", "sinusoidal_pos_embds",
                         "tie_weights_", "hidden_act"}};
}

std::unique_ptr<nn::Backbone> DistilBert::backbone(const nn::Scope& scope,
                                                   const nn::Vocabulary& vocabulary) const {
  const nn::EmbeddingOptions embeddings{.positions = max_position_embeddings,
                                        .norm = kNorm,
                                        .dropout = dropout,
                                        .norm_path = "LayerNorm"};
  const nn::BlockOptions block{
      .attention = {.heads = num_attention_heads,
                    .projections = {"attention.q_lin", "attention.k_lin", "attention.v_lin"},
                    .output = "attention.out_lin",
                    .dropout = attention_dropout},
      .mlp = {.inner_width = intermediate_size, .inputs = {"ffn.lin1"}, .output = "ffn.lin2"},
      .norm = kNorm,
      .attention_norm = "sa_layer_norm",
      .mlp_norm = "output_layer_norm",
      .mlp_output_dropout = dropout};
  auto transformer =
      std::make_unique<nn::Transformer>(scope / "embeddings", vocabulary, hidden_size, embeddings);
  for (std::int64_t i = 0; i < num_hidden_layers; ++i) {
    transformer->add_block(scope / "transformer.layer" / i, block);
  }
  return transformer;
}

tasks::Heads DistilBert::heads() const {
  return {
      .language = {.transform = {.dense = "vocab_transform",
                                 .norm_path = "vocab_layer_norm",
                                 .norm = kNorm},
                   .decoder = "vocab_projector",
                   .bias = "vocab_projector.bias"},
      .sequence = {.pooling = tasks::Pooling::First,
                   .projection = {.dense = "pre_classifier", .activation = nn::Activation::Relu},
                   .dropout = 0.2,
                   .dropout_key = "seq_classif_dropout"},
      .token = {.dropout = dropout, .dropout_key = ""},
      .answer_span = {.dropout = 0.1, .dropout_key = "qa_dropout", .output = "qa_outputs"}};
}

void DistilBert::declare(OptionSet& options) {
  Family::declare(options);
  options.add("dropout", dropout, "Dropout after the embeddings and each feed-forward block.")
      .at_least(0)
      .below(1);
  options.add("attention_dropout", attention_dropout, "Dropout on the attention weights.")
      .at_least(0)
      .below(1);
}

}  // namespace tactus::distilbert
