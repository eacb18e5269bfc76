#pragma once

#include "tactus/pretrained/sentence_transformers.h"
#include "tactus/tasks/task_model.h"

namespace tactus::tasks {

struct EmbedderOptions {
  enum class Pooling : std::uint8_t { Declared, Mean, Start };

  Config config;
  Pooling pooling = Pooling::Declared;

  void declare(OptionSet& options);
};

/// The encoder alone, with "embeddings" as its output. It has no loss.
class Embedder final : public TaskModel {
 public:
  using Options = EmbedderOptions;

  Embedder(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "Model"; }

  detail::EmbeddingSteps steps_;
};

}  // namespace tactus::tasks
