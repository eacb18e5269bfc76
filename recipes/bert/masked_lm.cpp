#include "tactus/bert/masked_lm.h"

#include <ATen/ATen.h>

#include "tactus/bert/layers.h"
#include "tactus/bert/metrics.h"
#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/gelu.h"
#include "tactus/ops/linear.h"
#include "tactus/train/task_metrics.h"

namespace tactus::bert {
namespace {

// How many tokens of each sample have a label.
at::Tensor labels_by_sample(const Batch& host) {
  const at::Tensor before = at::pad(host.at("labels").ne(kNoLabel).cumsum(0), {1, 0});
  return before.index_select(0, at::tensor(host.offsets)).diff();
}

std::shared_ptr<Metric> mean_of_output(const char* name) {
  return std::make_shared<MeanMetric>(
      [name](const TensorMap& outputs) { return outputs.at(name); });
}

}  // namespace

void MaskedLMOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add("mask_probability", mask_probability, "The share of tokens to predict.")
      .above(0)
      .at_most(1);
  options.add("whole_word_masking", whole_word_masking,
              "Choose all the pieces of a word together.");
  options.add_choice("loss_average", loss_average, {"token", "sequence"},
                     "Whether each masked token counts alike, or each sequence that has one.");
}

MaskedLM::MaskedLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
                   const Dataset* train_data)
    : MaskedLM(options, std::move(tokenizer), train_data, Pooler::Without) {
  load_pretrained_weights();
}

MaskedLM::MaskedLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
                   const Dataset* train_data, Pooler pooler)
    : BertModel(validated(options).config, std::move(tokenizer), pooler),
      masking_{options.mask_probability, options.whole_word_masking},
      loss_average_(options.loss_average) {
  const std::int64_t width = config().hidden_size;
  const auto predictions = add_module<torch::nn::Module>(*this, "cls.predictions");
  transform_ = add_module<Dense>(*predictions, "transform.dense", width, width, config());
  norm_ = add_module<LayerNorm>(*predictions, "transform.LayerNorm", config());
  decoder_bias_ = predictions->register_parameter("bias", at::zeros({vocab_size()}));
  if (train_data != nullptr) {
    frequency_losses_ = word_frequency_losses(*train_data, *BertModel::tokenizer());
  }
}

void MaskedLM::prepare(Batch& batch) const {
  if (batch.per_token.contains("labels")) return;
  mask_tokens(batch, *tokenizer(),
              {batch.mask_probability.value_or(masking_.probability), masking_.whole_words});
}

std::vector<double> MaskedLM::loss_weights(const Batch& batch) const {
  const Batch& host = batch.on_host();
  const at::Tensor counted = loss_average_ == LossAverage::Token ? host.at("labels").ne(kNoLabel)
                                                                 : labels_by_sample(host).gt(0);
  return {counted.sum().item<double>()};
}

at::Tensor MaskedLM::masked_positions(const Batch& batch) const {
  const Batch& host = batch.on_host();
  const at::Tensor is_masked = host.per_token.contains("labels")
                                   ? host.at("labels").ne(kNoLabel)
                                   : host.at("input_ids").eq(tokenizer()->special().mask);
  return is_masked.nonzero().squeeze(1);
}

TensorMap MaskedLM::head(const at::Tensor& positions, const at::Tensor& hidden) const {
  const at::Tensor product = transform_->multiply(hidden);
  return {{"positions", on_device(positions)},
          {"features", norm_->forward(ops::bias_gelu(product, transform_->bias))}};
}

TensorMap MaskedLM::forward(const Batch& batch) {
  const at::Tensor masked = masked_positions(batch);
  return head(masked, encoder().forward(batch, taps(), masked));
}

std::vector<at::Tensor> MaskedLM::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor targets = outputs["targets"] =
      batch.at("labels").index_select(0, outputs.at("positions"));
  at::Tensor row_weights;
  if (loss_average_ == LossAverage::Sequence) {
    const at::Tensor counts = labels_by_sample(batch.on_host());
    row_weights = on_device(counts.repeat_interleave(counts).reciprocal());
  }
  const auto [sum, correct] =
      ops::linear_cross_entropy(outputs.at("features"), encoder().word_embeddings(), decoder_bias_,
                                targets, is_training() ? label_smoothing_ : 0, row_weights);
  outputs["correct"] = correct;
  return {sum};
}

TensorMap MaskedLM::predictions(const Batch& /*batch*/, const TensorMap& outputs) {
  return {
      {"positions", outputs.at("positions")},
      {"logits", ops::linear(outputs.at("features"), encoder().word_embeddings(), decoder_bias_)}};
}

Metrics MaskedLM::metrics() const {
  Metrics all = {{"accuracy", mean_of_output("correct")}};
  if (frequency_losses_.defined()) {
    all["word_frequency_loss"] = std::make_shared<MeanMetric>([this](const TensorMap& outputs) {
      return frequency_losses_.index_select(0, outputs.at("targets").cpu());
    });
  }
  return all;
}

std::optional<double> MaskedLM::training_flops(const Batch& batch) const {
  const std::int64_t hidden = config().hidden_size;
  const auto masked = batch.on_host().at("labels").ne(kNoLabel).sum().item<double>();
  return encoder_flops(config(), batch) +
         (kFlopsPerProduct * masked * static_cast<double>(hidden * (hidden + vocab_size())));
}

Pretraining::Pretraining(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
                         const Dataset* train_data)
    : MaskedLM(options, std::move(tokenizer), train_data, Pooler::With),
      relationship_(
          add_module<Dense>(*this, "cls.seq_relationship", config().hidden_size, 2, config())) {
  load_pretrained_weights();
}

std::vector<double> Pretraining::loss_weights(const Batch& batch) const {
  return {MaskedLM::loss_weights(batch)[0], static_cast<double>(batch.samples())};
}

TensorMap Pretraining::forward(const Batch& batch) {
  const at::Tensor masked = masked_positions(batch);
  const std::vector<at::Tensor> hidden =
      encoder()
          .forward(batch, taps(), at::cat({masked, first_positions(batch)}))
          .split_with_sizes({masked.numel(), batch.samples()});
  TensorMap outputs = head(masked, hidden[0]);
  outputs["nsp_logits"] = relationship_->forward(encoder().pool(hidden[1])).to(at::kFloat);
  return outputs;
}

std::vector<at::Tensor> Pretraining::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor& targets = batch.at("next_sentence_label");
  const at::Tensor logits = outputs.at("nsp_logits");
  outputs["nsp_correct"] = logits.argmax(1).eq(targets);
  return {MaskedLM::loss(batch, outputs)[0],
          at::cross_entropy_loss(logits, targets, {}, at::Reduction::Sum)};
}

Metrics Pretraining::metrics() const {
  Metrics all = MaskedLM::metrics();
  all["nsp_accuracy"] = mean_of_output("nsp_correct");
  return all;
}

}  // namespace tactus::bert
