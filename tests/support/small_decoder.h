#pragma once

#include "support/small_bert.h"
#include "tactus/algorithms/lora.h"
#include "tactus/gpt/gpt2.h"
#include "tactus/llama/qwen.h"
#include "tactus/tasks/causal_lm.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {

/// SmallBert's corpus, and what it takes to tune a small decoder on it in bf16.
template <class Folder>
struct SmallDecoderIn : SmallBertIn<Folder> {
  enum class Tuning : std::uint8_t { Full, FullInBf16, Lora };

  /// `name` is "llama", "qwen2", "qwen3" or "gpt2". GPT-2 has its usual dropout.
  TrainerSetup decoder_setup(const std::string& name, Tuning tuning,
                             std::int64_t layers = 2) const {
    log::set_level(log::Level::Error);
    const std::shared_ptr<tasks::Family> shaped = family_named(name);
    shaped->num_hidden_layers = layers;
    shaped->hidden_size = 32;
    shaped->num_attention_heads = 2;
    shaped->intermediate_size = 64;
    at::manual_seed(0);
    TrainerSetup made{.model = model_of({shaped}),
                      .train_data = this->data,
                      .run = test_run(),
                      .train = {.max_duration = "1ba", .batch_size = 4}};
    made.run.precision = Precision::Bf16;
    if (tuning == Tuning::FullInBf16) made.run.weight_precision = WeightPrecision::Bf16;
    if (tuning != Tuning::Lora) return made;

    const fs::path base = std::format("{}-{}", name, layers);
    for (const auto& [file, contents] : made.model->files()) write(base / file, contents);
    write_safetensors(base / "model.safetensors", made.model->weights());
    made.model = model_of(tasks::Config::of_pretrained(family_named(name), base));
    made.algorithms = {std::make_shared<tactus::Lora>()};
    return made;
  }

  /// Attention's, which is drawn in another way on each route.
  bool has_attention_dropout = true;

 private:
  std::shared_ptr<tasks::Family> family_named(const std::string& name) const {
    if (name == "gpt2") {
      const auto gpt2 = std::make_shared<gpt::Gpt2>();
      if (!has_attention_dropout) gpt2->attn_pdrop = 0;
      return gpt2;
    }
    std::shared_ptr<llama::LlamaLike> made = std::make_shared<llama::Llama>();
    if (name == "qwen2") made = std::make_shared<llama::Qwen2>();
    if (name == "qwen3") made = std::make_shared<llama::Qwen3>();
    made->num_key_value_heads = 1;
    made->head_dim = 16;
    return made;
  }

  std::shared_ptr<Model> model_of(const tasks::Config& decoder) const {
    return std::make_shared<tasks::CausalLM>(tasks::CausalLMOptions{decoder}, this->tokenizer);
  }
};

}  // namespace tactus::test
