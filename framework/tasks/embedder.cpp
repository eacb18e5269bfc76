#include "tactus/tasks/embedder.h"

#include <ATen/ATen.h>

#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/pretrained/source.h"
#include "tactus/tasks/printed_numbers.h"

namespace tactus::tasks {
namespace {

detail::EmbeddingSteps steps_for(const EmbedderOptions& options) {
  detail::EmbeddingSteps steps;
  if (!options.config.from.empty()) {
    steps = detail::embedding_steps(detail::describe_source(options.config.from));
  }
  if (options.pooling == EmbedderOptions::Pooling::Declared) {
    if (!steps.unsupported) return steps;
    throw InputError(*steps.unsupported + ". With --pooling, the encoder is used without that.");
  }
  if (steps.unsupported) log::warning("{}; going on without that", *steps.unsupported);
  steps.poolings = {options.pooling == EmbedderOptions::Pooling::Mean ? detail::Pooling::Mean
                                                                      : detail::Pooling::Start};
  return steps;
}

at::Tensor pooled(const at::Tensor& tokens, detail::Pooling pooling) {
  using enum detail::Pooling;
  switch (pooling) {
    case Start:
      return tokens[0];
    case Last:
      return tokens[-1];
    case Max:
      return tokens.amax(0);
    case MeanSqrtLength:
      return tokens.sum(0) / std::sqrt(tokens.size(0));
    case WeightedMean: {
      const at::Tensor weights = at::arange(1, tokens.size(0) + 1, tokens.options()).unsqueeze(1);
      return (tokens * weights).sum(0) / weights.sum();
    }
    default:
      return tokens.mean(0);
  }
}

}  // namespace

void EmbedderOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add_choice("pooling", pooling, {"declared", "mean", "cls"},
                     "The mean of the last layer over all tokens, or its vector for the first. "
                     "`declared` is what sentence-transformers' files say, or else the mean.");
}

Embedder::Embedder(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : TaskModel(validated(options).config, std::move(tokenizer)), steps_(steps_for(options)) {
  load_pretrained_weights();
}

TensorMap Embedder::forward(const Batch& batch) {
  const at::Tensor hidden = encode(batch).to(at::kFloat);
  std::vector<at::Tensor> parts;
  for (std::int64_t i = 0; i < batch.samples(); ++i) {
    const at::Tensor own = hidden.slice(0, batch.offsets[i], batch.offsets[i + 1]);
    for (const detail::Pooling pooling : steps_.poolings) parts.push_back(pooled(own, pooling));
  }
  const at::Tensor vectors = at::stack(parts).view({batch.samples(), -1});
  if (!steps_.normalizes) return {{"embeddings", vectors}};
  return {{"embeddings", vectors / vectors.norm(2, 1, /*keepdim=*/true).clamp_min(1e-12)}};
}

std::vector<at::Tensor> Embedder::loss(const Batch& /*batch*/, TensorMap& /*outputs*/) {
  throw InputError("an encoder has no loss; it is for `predict --embeddings`");
}

Prediction Embedder::interpret(const Input& /*input*/, const at::Tensor& rows,
                               std::int64_t /*top*/) const {
  std::vector<double> values;
  for (const float value : floats_in(rows)) values.push_back(shortest(value));
  return {nlohmann::json(values).dump(), {{"embedding", values}}};
}

}  // namespace tactus::tasks
