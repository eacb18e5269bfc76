#include "tactus/tasks/encoder.h"

#include <array>

#include <ATen/ATen.h>

#include "interop/import/source.h"
#include "ops/gpu.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tasks/common/printed_numbers.h"
#include "tasks/embedder/prompted_texts.h"
#include "text/samples/row_tokens.h"

namespace tactus::tasks {
namespace {

detail::EmbeddingSteps steps_for(const EncoderOptions& options) {
  detail::EmbeddingSteps steps = options.declared_steps();
  if (options.pooling == EncoderOptions::Pooling::Declared) {
    if (!steps.unsupported) return steps;
    throw InputError(*steps.unsupported +
                     ". With --pooling or model.pooling, the encoder is used without that.");
  }
  if (steps.unsupported) log::warning("{}; going on without that", *steps.unsupported);
  using enum detail::Pooling;
  constexpr std::array kAfterDeclared = {Mean, Start, Last};
  steps.poolings = {kAfterDeclared.at(static_cast<std::size_t>(options.pooling) - 1)};
  return steps;
}

// The tokens that are pooled, text after text.
struct PooledTokens {
  at::Tensor vectors;
  /// On the host: how many each text has, and how many were left out before those.
  at::Tensor lengths, left_out;

  at::Tensor on_device(const at::Tensor& on_host) const {
    return ops::upload(on_host, vectors.device());
  }
  at::Tensor starts() const { return lengths.cumsum(0) - lengths; }
  /// Each token's place in its whole text, from 0.
  at::Tensor places() const {
    return at::arange(lengths.sum().item<std::int64_t>()) +
           (left_out - starts()).repeat_interleave(lengths);
  }
  // Checking the lengths would make the host wait for a GPU.
  at::Tensor reduced(const at::Tensor& rows, const char* how) const {
    return at::segment_reduce(rows, how, on_device(lengths), {}, {}, 0, /*unsafe=*/true);
  }

  at::Tensor pooled(detail::Pooling pooling) const {
    using enum detail::Pooling;
    switch (pooling) {
      case Start:
        return vectors.index_select(0, on_device(starts()));
      case Last:
        return vectors.index_select(0, on_device(lengths.cumsum(0) - 1));
      case Max:
        return reduced(vectors, "max");
      case MeanSqrtLength:
        return reduced(vectors, "sum") / on_device(lengths.sqrt().unsqueeze(1));
      case WeightedMean: {
        const at::Tensor weights = on_device((places() + 1).to(at::kFloat).unsqueeze(1));
        return reduced(vectors * weights, "sum") / reduced(weights, "sum");
      }
      default:
        return reduced(vectors, "mean");
    }
  }
};

}  // namespace

at::Tensor unit_vectors(const at::Tensor& vectors) {
  return vectors / vectors.norm(2, -1, /*keepdim=*/true).clamp_min(1e-12);
}

void EncoderOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add_choice(
      "pooling", pooling, {"declared", "mean", "cls", "last"},
      "The mean of the last layer over all tokens, or its vector for the first or the last. "
      "`declared` is what sentence-transformers would take.");
}

detail::EmbeddingSteps EncoderOptions::declared_steps() const {
  if (declared || config.from.empty()) return declared.value_or(detail::EmbeddingSteps());
  return detail::embedding_steps(detail::describe_source(config.from));
}

Encoder::Encoder(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : TaskModel(validated(options).config, std::move(tokenizer)),
      steps_(steps_for(options)),
      texts_(std::make_shared<detail::PromptedTexts>(steps_.prompts, *this->tokenizer())) {
  if (steps_.default_prompt) prompt_ = steps_.prompt_named(*steps_.default_prompt);
  load_pretrained_weights();
}

void Encoder::use_prompt(const std::string& name) {
  prompt_ = steps_.prompt_named(name);
  task_ = name == "query" || name == "document" ? name : "";
}

std::int64_t Encoder::unpooled_tokens(const std::string& prompt) const {
  return steps_.pools_prompt ? 0 : texts_->length_of(prompt);
}

at::Tensor Encoder::embed(const Batch& batch, const std::vector<std::int64_t>& unpooled) {
  const at::Tensor lengths = at::tensor(batch.offsets).diff();
  // A text may have melted into its prompt's last token.
  const at::Tensor left_out = at::tensor(unpooled).minimum(lengths - 1);
  PooledTokens tokens{encode(batch).to(at::kFloat), lengths - left_out, left_out};
  if (!steps_.pools_prompt) {
    const at::Tensor kept =
        tokens.places() + first_positions(batch).repeat_interleave(tokens.lengths);
    tokens.vectors = tokens.vectors.index_select(0, on_device(kept));
  }
  std::vector<at::Tensor> parts;
  parts.reserve(steps_.poolings.size());
  for (const detail::Pooling pooling : steps_.poolings) parts.push_back(tokens.pooled(pooling));
  at::Tensor vectors = at::cat(parts, 1);
  if (steps_.normalizes) vectors = unit_vectors(vectors);
  return steps_.kept_width ? vectors.slice(1, 0, steps_.kept_width).contiguous() : vectors;
}

TensorMap Encoder::forward(const Batch& batch) {
  const std::vector<std::int64_t> unpooled(batch.samples(), unpooled_tokens(prompt_));
  return {{"embeddings", embed(batch, unpooled)}};
}

bool Encoder::count_activations(const Batch& batch, detail::ActivationCount& count) const {
  return backbone().count_activations(batch, {}, count);
}

TextPredictor::Input Encoder::encode_input(const Texts& texts,
                                           std::optional<std::int64_t> max_length) const {
  if (prompt_.empty() && !prompts().lowercases && prompts().message == Prompts::Message::None) {
    return TaskModel::encode_input(texts, max_length);
  }
  if (texts.size() > 1) throw InputError("this model embeds one text at a time, not a pair");
  auto [ids, full_length, is_empty] =
      texts_->encode(texts.at(0), {prompt_, task_}, longest_sample(max_length));
  if (ids.empty()) throw InputError(detail::kNoTokens);
  const bool is_truncated = full_length > std::ssize(ids);
  return {texts, {Sample{{.ids = std::move(ids)}}}, is_truncated};
}

std::vector<at::Tensor> Encoder::loss(const Batch& /*batch*/, TensorMap& /*outputs*/) {
  throw InputError("an encoder has no loss; to train one, use the type \"embedder\"");
}

Prediction Encoder::interpret(const Input& /*input*/, const at::Tensor& rows,
                              std::int64_t /*top*/) const {
  std::vector<double> values;
  for (const float value : floats_in(rows)) values.push_back(shortest(value));
  return {nlohmann::json(values).dump(), {{"embedding", values}}};
}

}  // namespace tactus::tasks
