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
#include "tactus/ops/gpu.h"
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
    mask_tokens(batch, *tokenizer_, batch.mask_probability.value_or(options_.mask_probability));
  }
}

std::vector<double> MaskedLM::loss_weights(const Batch& batch) const {
  return {batch.on_host().at("labels").ne(kNoLabel).sum().item<double>()};
}

TensorMap MaskedLM::forward(const Batch& batch) {
  // Their number decides a shape, so a GPU could not find them without the host waiting.
  const Batch& host = batch.on_host();
  const at::Tensor predicted = host.per_token.contains("labels")
                                   ? host.at("labels").ne(kNoLabel)
                                   : host.at("input_ids").eq(tokenizer_->special().mask);
  const at::Tensor positions = ops::upload(predicted.nonzero().squeeze(1), decoder_bias_.device());
  const at::Tensor hidden = encoder_->forward(batch, taps()).index_select(0, positions);
  return {
      {"positions", positions},
      {"features", norm_->forward(ops::bias_gelu(transform_->multiply(hidden), transform_->bias))}};
}

std::vector<at::Tensor> MaskedLM::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor targets = outputs["targets"] =
      batch.at("labels").index_select(0, outputs.at("positions"));
  const auto [sum, correct] =
      ops::linear_cross_entropy(outputs.at("features"), encoder_->word_embeddings(), decoder_bias_,
                                targets, is_training() ? label_smoothing_ : 0);
  outputs["correct"] = correct;
  return {sum};
}

TensorMap MaskedLM::predictions(const Batch& /*batch*/, const TensorMap& outputs) {
  return {
      {"positions", outputs.at("positions")},
      {"logits", ops::linear(outputs.at("features"), encoder_->word_embeddings(), decoder_bias_)}};
}

Metrics MaskedLM::metrics() const {
  Metrics all;
  all["accuracy"] =
      std::make_shared<TokenMean>([](const TensorMap& outputs) { return outputs.at("correct"); });
  if (frequency_losses_.defined()) {
    all["word_frequency_loss"] = std::make_shared<TokenMean>([this](const TensorMap& outputs) {
      return frequency_losses_.index_select(0, outputs.at("targets").cpu());
    });
  }
  return all;
}

std::optional<double> MaskedLM::training_flops(const Batch& batch) const {
  const std::int64_t hidden = options_.config.hidden_size;
  const auto head = static_cast<double>(hidden * (hidden + decoder_bias_.size(0)));
  return encoder_flops(options_.config, batch) + (kFlopsPerProduct * loss_weights(batch)[0] * head);
}

void MaskedLM::use_alibi() {
  if (!std::exchange(options_.config.alibi, true)) encoder_->use_alibi();
}

void MaskedLM::use_gated_linear_units() {
  Config& config = options_.config;
  if (!std::exchange(config.gated, true)) encoder_->add_gates(config, !config.from.empty());
}

void MaskedLM::use_low_precision_layernorm() {
  for (const auto& module : modules(/*include_self=*/false)) {
    if (auto* const norm = module->as<LayerNorm>()) norm->follows_autocast = true;
  }
}

FileMap MaskedLM::files() const {
  nlohmann::json config = options_.config.to_json();
  if (options_.config.is_plain()) config["architectures"] = {"BertForMaskedLM"};
  config["pad_token_id"] = tokenizer_->special().pad;
  return {{"config.json", detail::json_text(config)}};
}

}  // namespace tactus::bert
