#include "tactus/tasks/masked_lm.h"

#include <ATen/ATen.h>
#include <format>
#include <typeinfo>

#include "ops/activation_count.h"
#include "ops/cross_entropy_tiles.h"
#include "tactus/core/errors.h"
#include "tactus/train/task_metrics.h"
#include "tasks/common/soft_targets.h"
#include "tasks/common/word_frequencies.h"

namespace tactus::tasks {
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

Config of_encoder(Config config) {
  if (config.family && config.family->is_causal()) {
    throw InputError(std::format(R"(model.type: {} sees no text after a mask; use "causal_lm")",
                                 config.family->naming().model_type));
  }
  return config;
}

ClassifierHeadOptions next_sentence_head(const Family& family) {
  if (const auto head = family.heads().next_sentence) return *head;
  throw InputError(family.naming().model_type + " has no head for next-sentence prediction");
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
    : MaskedLM(options, std::move(tokenizer), train_data, WithoutWeights{}) {
  load_pretrained_weights({.has_decoder = true});
}

MaskedLM::MaskedLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
                   const Dataset* train_data, WithoutWeights /*tag*/)
    : TaskModel(of_encoder(validated(options).config), std::move(tokenizer)),
      masking_{options.mask_probability, options.whole_word_masking},
      loss_average_(options.loss_average),
      head_(scope(), word_embeddings(), family().heads().language) {
  if (TaskModel::tokenizer()->special().mask == kNoToken) {
    throw InputError("a masked language model needs a tokenizer that has a mask token");
  }
  if (train_data != nullptr) {
    frequency_losses_ = word_frequency_losses(*train_data, *TaskModel::tokenizer());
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
  return {{"positions", on_device(positions)}, {"features", head_.features(hidden)}};
}

TensorMap MaskedLM::forward(const Batch& batch) {
  const at::Tensor masked = masked_positions(batch);
  return head(masked, encode(batch, masked));
}

at::Tensor MaskedLM::row_weights(const Batch& batch) const {
  if (loss_average_ == LossAverage::Token) return {};
  const at::Tensor counts = labels_by_sample(batch.on_host());
  return on_device(counts.repeat_interleave(counts).reciprocal());
}

std::vector<at::Tensor> MaskedLM::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor targets = outputs["targets"] =
      batch.at("labels").index_select(0, outputs.at("positions"));
  const auto [sum, correct] = head_.cross_entropy(
      outputs.at("features"), targets, is_training() ? label_smoothing_ : 0, row_weights(batch));
  outputs["correct"] = correct;
  return {sum};
}

TensorMap MaskedLM::predictions(const Batch& /*batch*/, const TensorMap& outputs) {
  return {{"positions", outputs.at("positions")}, {"logits", head_.logits(outputs.at("features"))}};
}

at::Tensor MaskedLM::distillation_loss(const Batch& batch, const TensorMap& outputs,
                                       const TensorMap& taught, double temperature) {
  const at::Tensor rows = softmax_divergence(predictions(batch, outputs).at("logits"),
                                             taught.at("logits"), temperature);
  const at::Tensor weights = row_weights(batch);
  return (weights.defined() ? rows * weights : rows).sum();
}

at::Tensor MaskedLM::loss_against(Model& teacher, const Batch& batch, const TensorMap& outputs,
                                  double temperature) {
  // A user's subclass may have predictions or a loss of its own.
  const auto is_bundled = [](const Model& model) {
    return typeid(model) == typeid(MaskedLM) || typeid(model) == typeid(Pretraining);
  };
  if (!is_bundled(*this) || !is_bundled(teacher)) {
    return LearnsFromTeacher::loss_against(teacher, batch, outputs, temperature);
  }
  const at::Tensor rows =
      head_.divergence(outputs.at("features"), dynamic_cast<const MaskedLM&>(teacher).head_,
                       teacher_features(teacher, batch), temperature);
  const at::Tensor weights = row_weights(batch);
  return (weights.defined() ? rows * weights : rows).sum();
}

bool MaskedLM::count_activations(const Batch& batch, detail::ActivationCount& count) const {
  if (!backbone().count_activations(batch, masked_positions(batch).numel(), count)) return false;
  head_.count_activations(count);
  if (loss_average_ == LossAverage::Sequence && count.settings().is_on_gpu) {
    // A GPU's kernel does not weigh rows, and LibTorch's holds three tiles in fp32.
    const std::int64_t words = word_embeddings().rows();
    count.keep_only(std::min(count.rows(), ops::cross_entropy_tile_rows(words, true)));
    count.add({.scratch = 3 * count.wide(count.share(words))});
  }
  return true;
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
  const std::optional<double> backbone = TaskModel::training_flops(batch);
  if (!backbone) return {};
  const auto masked = batch.on_host().at("labels").ne(kNoLabel).sum().item<double>();
  return *backbone + (kFlopsPerProduct * masked * head_.products());
}

void PretrainingOptions::declare(OptionSet& options) {
  MaskedLMOptions::declare(options);
  options
      .add("next_sentence_weight", next_sentence_weight,
           "A factor on `nsp_loss` in training. Evaluations report the loss without it.")
      .at_least(0);
}

Pretraining::Pretraining(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
                         const Dataset* train_data)
    : MaskedLM(options, std::move(tokenizer), train_data, WithoutWeights{}),
      next_sentence_(scope(), word_embeddings().width(), 2, next_sentence_head(family())),
      next_sentence_weight_(validated(options).next_sentence_weight) {
  load_pretrained_weights({.has_decoder = true});
}

std::vector<double> Pretraining::loss_weights(const Batch& batch) const {
  return {MaskedLM::loss_weights(batch)[0], static_cast<double>(batch.samples())};
}

TensorMap Pretraining::forward(const Batch& batch) {
  const at::Tensor masked = masked_positions(batch);
  const std::vector<at::Tensor> hidden = encode(batch, at::cat({masked, first_positions(batch)}))
                                             .split_with_sizes({masked.numel(), batch.samples()});
  TensorMap outputs = head(masked, hidden[0]);
  outputs["nsp_logits"] = next_sentence_.forward(hidden[1], head_keys(batch));
  return outputs;
}

std::vector<at::Tensor> Pretraining::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor& targets = batch.at("next_sentence_label");
  const at::Tensor logits = outputs.at("nsp_logits");
  outputs["nsp_correct"] = logits.argmax(1).eq(targets);
  return {MaskedLM::loss(batch, outputs)[0],
          at::cross_entropy_loss(logits, targets, {}, at::Reduction::Sum) *
              (is_training() ? next_sentence_weight_ : 1)};
}

Metrics Pretraining::metrics() const {
  Metrics all = MaskedLM::metrics();
  all["nsp_accuracy"] = mean_of_output("nsp_correct");
  return all;
}

}  // namespace tactus::tasks
