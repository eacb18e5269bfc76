#pragma once

#include "tactus/tasks/encoder.h"

namespace tactus::tasks {

/// The options of Embedder.
struct EmbedderOptions : EncoderOptions {
  double scale = 20;
  std::vector<std::int64_t> top_k = {1, 5, 10};
  /// By default these are as the pretrained model declares them.
  std::optional<std::string> query_prompt, document_prompt;
  std::optional<detail::Similarity> similarity;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// An Encoder that learns to put each query nearer to its match than to any other match or
/// negative of the batch: sentence-transformers' MultipleNegativesRankingLoss.
class Embedder final : public Encoder, public ContrastsSamples, public LearnsFromTeacher {
 public:
  using Options = EmbedderOptions;

  Embedder(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  /// "embeddings" are [samples, texts, width] for a batch that has "text_index". A sample with
  /// fewer texts than another has zeros in their place.
  TensorMap forward(const Batch& batch) override;
  at::Tensor sample_losses(const at::Tensor& embeddings) const override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  at::Tensor distillation_loss(const Batch& batch, const TensorMap& outputs,
                               const TensorMap& taught, double temperature) override;
  Metrics metrics() const override;
  /// Also those of sentence-transformers.
  FileMap files() const override;

 private:
  double scale_;
  std::vector<std::int64_t> top_k_;
};

/// The same tokens, with a sample for each text of a batch that has "text_index".
Batch by_text(const Batch& batch);
/// For each sample of that, its "text_index".
std::vector<std::int64_t> text_indices(const Batch& texts);
/// Which of an Embedder's "embeddings" stand for a text.
at::Tensor has_text(const at::Tensor& embeddings);

}  // namespace tactus::tasks
