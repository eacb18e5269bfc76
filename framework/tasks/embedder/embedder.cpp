#include "tactus/tasks/embedder.h"

#include <algorithm>
#include <format>
#include <limits>

#include <ATen/ATen.h>

#include "ops/autocast.h"
#include "tactus/core/errors.h"
#include "tasks/embedder/retrieval.h"

namespace tactus::tasks {
namespace {

EncoderOptions with_own_settings(const EmbedderOptions& options) {
  EncoderOptions encoder{options.config, options.pooling};
  detail::EmbeddingSteps& steps = encoder.declared.emplace(options.declared_steps());
  steps.prompts.query = options.query_prompt.value_or(steps.prompts.query);
  steps.prompts.document = options.document_prompt.value_or(steps.prompts.document);
  steps.similarity = options.similarity.value_or(steps.similarity);
  return encoder;
}

}  // namespace

Batch by_text(const Batch& batch) {
  const auto index = batch.on_host().at("text_index").accessor<std::int64_t, 1>();
  Batch texts{.per_token = batch.per_token, .offsets = {0}, .host_copy = batch.host_copy};
  for (std::int64_t sample = 0; sample < batch.samples(); ++sample) {
    const std::int64_t end = batch.offsets[sample + 1];
    for (std::int64_t at = batch.offsets[sample]; at < end; ++at) {
      if (at + 1 < end && index[at + 1] == index[at]) continue;
      texts.keys.push_back(batch.key(sample)[index[at]]);
      texts.offsets.push_back(at + 1);
    }
    if (index[end - 1] < 1) throw InputError("each sample of an embedder needs at least two texts");
  }
  return texts;
}

std::vector<std::int64_t> text_indices(const Batch& texts) {
  const auto index = texts.on_host().at("text_index").accessor<std::int64_t, 1>();
  std::vector<std::int64_t> indices(texts.samples());
  for (std::int64_t text = 0; text < texts.samples(); ++text) {
    indices[text] = index[texts.offsets[text]];
  }
  return indices;
}

at::Tensor has_text(const at::Tensor& embeddings) { return embeddings.ne(0).any(-1); }

void EmbedderOptions::declare(OptionSet& options) {
  EncoderOptions::declare(options);
  options.add("scale", scale, "What cosine similarities are multiplied by: 1 ÷ the temperature.")
      .above(0);
  options.add("top_k", top_k, "Each k for `recall_at_k`. `mrr` and `ndcg` go by the largest.")
      .at_least(1)
      .check([this] {
        if (top_k.empty()) throw InputError("expected at least one number");
      });
  options.add("query_prompt", query_prompt, "What each query begins with.")
      .by_default("the prompt `query` of `from`")
      .formerly([this] { query_prompt = ""; });
  options.add("document_prompt", document_prompt, "What each match and negative begins with.")
      .by_default("the prompt `document` of `from`")
      .formerly([this] { document_prompt = ""; });
  options
      .add_choice("similarity", similarity, detail::similarity_names(),
                  "What the metrics rank documents by.")
      .by_default("that of `from`, or else `cosine`")
      .formerly([this] { similarity = detail::Similarity::Cosine; });
}

Embedder::Embedder(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : Encoder(with_own_settings(options), std::move(tokenizer)),
      scale_(validated(options).scale),
      top_k_(options.top_k) {}

TensorMap Embedder::forward(const Batch& batch) {
  if (!batch.per_token.contains("text_index")) return Encoder::forward(batch);
  const Batch texts = by_text(batch);
  const std::vector<std::int64_t> indices = text_indices(texts);
  const std::int64_t most = std::ranges::max(indices) + 1;
  const std::int64_t of_query = unpooled_tokens(prompts().query);
  const std::int64_t of_document = unpooled_tokens(prompts().document);
  std::vector<std::int64_t> unpooled;
  std::vector<std::int64_t> rows;
  std::int64_t sample = -1;
  for (const std::int64_t index : indices) {
    if (index == 0) ++sample;
    unpooled.push_back(index == 0 ? of_query : of_document);
    rows.push_back((sample * most) + index);
  }
  at::Tensor vectors = embed(texts, unpooled);
  if (const std::int64_t count = batch.samples() * most; count > texts.samples()) {
    vectors = vectors.new_zeros({count, vectors.size(1)})
                  .index_copy(0, on_device(at::tensor(rows)), vectors);
  }
  return {{"embeddings", vectors.unflatten(0, {batch.samples(), most})}};
}

at::Tensor Embedder::sample_losses(const at::Tensor& embeddings) const {
  // bf16 cannot tell near candidates apart.
  const ops::NoAutocast in_fp32;
  const at::Tensor vectors = unit_vectors(embeddings);
  // All matches and then all negatives, so that sample i's match is candidate i.
  const at::Tensor candidates = vectors.slice(1, 1).transpose(0, 1).flatten(0, 1);
  const at::Tensor logits = scale_ * vectors.select(1, 0).mm(candidates.t());
  return -logits.masked_fill(~has_text(candidates), std::numeric_limits<float>::lowest())
              .log_softmax(1)
              .diagonal();
}

std::vector<at::Tensor> Embedder::loss(const Batch& /*batch*/, TensorMap& outputs) {
  return {sample_losses(outputs.at("embeddings")).sum()};
}

at::Tensor Embedder::distillation_loss(const Batch& /*batch*/, const TensorMap& outputs,
                                       const TensorMap& taught, double /*temperature*/) {
  const at::Tensor& own = outputs.at("embeddings");
  if (own.sizes() != taught.at("embeddings").sizes()) {
    throw InputError(std::format("the teacher's vectors have {} numbers, and the model's {}",
                                 taught.at("embeddings").size(-1), own.size(-1)));
  }
  // Not the mean over the width, beside which the task's loss would be all that counts.
  const at::Tensor distances =
      (unit_vectors(own) - unit_vectors(taught.at("embeddings"))).square().sum(2);
  return (distances.sum(1) / has_text(own).sum(1).clamp_min(1)).sum();
}

Metrics Embedder::metrics() const {
  return {{"retrieval report", std::make_shared<Retrieval>(top_k_, scale_, steps().similarity)}};
}

FileMap Embedder::files() const {
  FileMap all = Encoder::files();
  all.merge(detail::embedding_files(steps(), word_embeddings().width()));
  return all;
}

}  // namespace tactus::tasks
