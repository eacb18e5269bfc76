#pragma once

#include "tactus/pretrained/sentence_transformers.h"
#include "tactus/tasks/task_model.h"

namespace tactus::detail {
class PromptedTexts;
}

namespace tactus::tasks {

/// The options of Encoder.
struct EncoderOptions {
  /// Which tokens make a text's vector. Declared follows the model's own files.
  enum class Pooling : std::uint8_t { Declared, Mean, Start, Last };

  Config config;
  Pooling pooling = Pooling::Declared;
  /// No key of a recipe: what a checkpoint declares, in place of what `config.from` does.
  std::optional<detail::EmbeddingSteps> declared;

  void declare(OptionSet& options);
  /// One of those two, or else the defaults.
  detail::EmbeddingSteps declared_steps() const;
};

/// Scales along the last dimension to the length 1.
at::Tensor unit_vectors(const at::Tensor& vectors);

/// The encoder alone, with "embeddings" as its output. It has no loss.
class Encoder : public TaskModel {
 public:
  using Options = EncoderOptions;

  Encoder(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  bool count_activations(const Batch& batch, detail::ActivationCount& count) const override;
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

  Prompts prompts() const override { return steps_.prompts; }
  void use_prompt(const std::string& name) override;

 protected:
  const detail::EmbeddingSteps& steps() const { return steps_; }
  /// How many first tokens the pooling leaves out of a text that has this prompt.
  std::int64_t unpooled_tokens(const std::string& prompt) const;
  /// A vector for each sample. `unpooled` has that number for each.
  at::Tensor embed(const Batch& batch, const std::vector<std::int64_t>& unpooled);

 private:
  std::string class_suffix() const override { return "Model"; }

  detail::EmbeddingSteps steps_;
  std::shared_ptr<const detail::PromptedTexts> texts_;
  /// For encode_input(), and so for a batch of single texts.
  std::string prompt_;
  std::string task_;
};

}  // namespace tactus::tasks
