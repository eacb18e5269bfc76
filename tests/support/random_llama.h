#pragma once

#include <format>

#include "support/recipes.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {

/// SmolLM2-360M has 15 heads, 32 layers and 49,152 words. The default has its proportions, and a
/// hundredth of its weights.
struct LlamaShape {
  int heads = 3;
  int layers = 8;
  int words = 2456;
};

/// A Project with the folder `base`, which holds a Llama of random weights. Its recipe tunes that
/// for two steps of one short sample, so that the activations are next to nothing.
struct RandomLlama : Project {
  explicit RandomLlama(const LlamaShape& shape = {}, at::ScalarType stored = at::kFloat) {
    log::set_level(log::Level::Error);
    const std::string training = R"(run.precision = "bf16"
data.train = {files = ["train.txt"], max_length = 3}
train = {max_duration = "2ba", batch_size = 1}
)";
    write("recipe.toml",
          training + std::format(R"(tokenizer = {{type = "bpe", vocab_size = 301}}
[model]
type = "causal_lm"
family = "llama"
tie_word_embeddings = true
hidden_size = {}
intermediate_size = {}
num_attention_heads = {}
num_key_value_heads = {}
num_hidden_layers = {}
vocab_size = {}
)",
                                 64 * shape.heads, 512 * shape.heads / 3, shape.heads,
                                 shape.heads / 3, shape.layers, shape.words));
    const Assembled built;
    const Model& model = *built.setup.model;
    for (const FileMap& files : {model.tokenizer()->files(), model.files()}) {
      for (const auto& [name, contents] : files) write("base/" + name, contents);
    }
    TensorMap weights = model.weights();
    for (auto& [name, weight] : weights) {
      weight_count += static_cast<double>(weight.numel());
      weight = detail::lazily_as(weight, stored);
    }
    write_safetensors("base/model.safetensors", weights);
    write("recipe.toml", training + R"(model = {type = "causal_lm", from = "base"})");
  }

  double per_weight(std::int64_t bytes) const { return static_cast<double>(bytes) / weight_count; }

  double weight_count = 0;
};

/// The setup, for a run that stores nothing.
inline TrainerSetup unstored(TrainerSetup setup) {
  setup.run.dir.clear();
  setup.callbacks.clear();
  return setup;
}

}  // namespace tactus::test
