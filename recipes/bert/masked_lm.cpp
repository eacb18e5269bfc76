#include "tactus/bert/masked_lm.h"

#include <ATen/ATen.h>

#include <format>
#include <utility>

#include "tactus/bert/masking.h"
#include "tactus/bert/metrics.h"
#include "tactus/bert/pretrained.h"
#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/gelu.h"
#include "tactus/ops/linear.h"

namespace tactus::bert {

void MaskedLMOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add("mask_probability", mask_probability, "The share of tokens to predict.")
      .above(0)
      .at_most(1);
}

MaskedLM::MaskedLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
                   const Dataset* train_data)
    : options_(validated(options)), tokenizer_(std::move(tokenizer)) {
  Config& config = options_.config;
  const std::int64_t vocab_size = config.vocab_size.value_or(tokenizer_->size());
  if (vocab_size < tokenizer_->size()) {
    throw InputError(std::format("model.vocab_size is {}, but the tokenizer has {} tokens",
                                 vocab_size, tokenizer_->size()));
  }
  config.vocab_size = vocab_size;

  encoder_ = add_module<Encoder>(*this, "bert", config, vocab_size, tokenizer_->special().pad);
  const auto head = add_module<torch::nn::Module>(*this, "cls.predictions");
  transform_ =
      add_module<Dense>(*head, "transform.dense", config.hidden_size, config.hidden_size, config);
  norm_ = add_module<LayerNorm>(*head, "transform.LayerNorm", config);
  decoder_bias_ = head->register_parameter("bias", at::zeros({vocab_size}));

  if (!config.from.empty()) load_pretrained(*this, config.from);
  if (train_data != nullptr) frequency_losses_ = word_frequency_losses(*train_data, *tokenizer_);
}

void MaskedLM::prepare(Batch& batch) const {
  if (!batch.per_token.contains("labels")) {
    mask_tokens(batch, *tokenizer_, options_.mask_probability);
  }
}

std::vector<double> MaskedLM::loss_weights(const Batch& batch) const {
  return {batch.at("labels").ne(kNoLabel).sum().item<double>()};
}

TensorMap MaskedLM::forward(const Batch& batch) {
  const at::Tensor predicted = batch.per_token.contains("labels")
                                   ? batch.at("labels").ne(kNoLabel)
                                   : batch.at("input_ids").eq(tokenizer_->special().mask);
  const at::Tensor positions = predicted.nonzero().squeeze(1);
  const at::Tensor hidden = encoder_->forward(batch).index_select(0, positions);
  return {
      {"positions", positions},
      {"features", norm_->forward(ops::bias_gelu(transform_->multiply(hidden), transform_->bias))}};
}

std::vector<at::Tensor> MaskedLM::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor targets = outputs["targets"] =
      batch.at("labels").index_select(0, outputs.at("positions"));
  const auto [sum, correct] = ops::linear_cross_entropy(
      outputs.at("features"), encoder_->word_embeddings(), decoder_bias_, targets);
  outputs["correct"] = correct;
  return {sum};
}

TensorMap MaskedLM::predictions(const Batch& /*batch*/, const TensorMap& outputs) {
  return {
      {"positions", outputs.at("positions")},
      {"logits", ops::linear(outputs.at("features"), encoder_->word_embeddings(), decoder_bias_)}};
}

std::vector<std::unique_ptr<Metric>> MaskedLM::metrics() const {
  std::vector<std::unique_ptr<Metric>> all;
  all.push_back(std::make_unique<TokenMean>(
      "accuracy", [](const TensorMap& outputs) { return outputs.at("correct"); }));
  if (frequency_losses_.defined()) {
    all.push_back(
        std::make_unique<TokenMean>("word_frequency_loss", [this](const TensorMap& outputs) {
          return frequency_losses_.index_select(0, outputs.at("targets"));
        }));
  }
  return all;
}

FileMap MaskedLM::files() const {
  nlohmann::json config = options_.config.to_json();
  config["architectures"] = {"BertForMaskedLM"};
  config["pad_token_id"] = tokenizer_->special().pad;
  return {{"config.json", detail::json_text(config)}};
}

}  // namespace tactus::bert
