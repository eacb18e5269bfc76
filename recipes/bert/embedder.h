#pragma once

#include "tactus/bert/bert_model.h"
#include "tactus/pretrained/sentence_transformers.h"

namespace tactus::bert {

struct EmbedderOptions {
  enum class Pooling : std::uint8_t { Declared, Mean, Start };

  Config config;
  Pooling pooling = Pooling::Declared;

  void declare(OptionSet& options);
};

/// The encoder alone, with "embeddings" as its output. It has no loss.
class Embedder final : public BertModel {
 public:
  using Options = EmbedderOptions;

  Embedder(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  nlohmann::json describe_task() const override { return {{"architectures", {"BertModel"}}}; }

  detail::EmbeddingSteps steps_;
};

}  // namespace tactus::bert
