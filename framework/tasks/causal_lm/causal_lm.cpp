#include "tactus/tasks/causal_lm.h"

#include <ATen/ATen.h>

#include <format>

#include "core/shown_figures.h"
#include "tactus/core/errors.h"
#include "tactus/train/task_metrics.h"
#include "tasks/causal_lm/generation_config.h"
#include "tasks/causal_lm/language_metrics.h"
#include "tasks/causal_lm/scored_positions.h"
#include "tasks/common/soft_targets.h"
#include "text/tokenizers/exported_stages.h"

namespace tactus::tasks {
namespace {

Config of_decoder(Config config) {
  if (config.family && !config.family->is_causal()) {
    throw InputError(std::format(
        R"(model.family: causal_lm needs a decoder such as "gpt2" or "llama", and {} sees ahead)",
        config.family->naming().model_type));
  }
  return config;
}

// The same tokens, with a sample for each stretch up to an end token.
Batch by_document(const Batch& batch, TokenId end) {
  const auto ids = batch.on_host().at("input_ids").accessor<std::int64_t, 1>();
  Batch split{.per_token = batch.per_token, .offsets = {0}, .host_copy = batch.host_copy};
  for (std::int64_t sample = 0; sample < batch.samples(); ++sample) {
    for (std::int64_t at = batch.offsets[sample]; at < batch.offsets[sample + 1]; ++at) {
      if (ids[at] != end && at + 1 < batch.offsets[sample + 1]) continue;
      split.keys.push_back(batch.key(sample)[at - batch.offsets[sample]]);
      split.offsets.push_back(at + 1);
    }
  }
  return split;
}

}  // namespace

void CausalLMOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add(
      "isolate_documents", isolate_documents,
      "In a window of several documents, each sees only itself and counts its positions from 0.");
}

CausalLM::CausalLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : TaskModel(of_decoder(validated(options).config), std::move(tokenizer)),
      isolates_documents_(options.isolate_documents),
      generation_(
          std::make_shared<GenerationConfig>(options.generation_config, *TaskModel::tokenizer())),
      head_(scope(), word_embeddings(), family().heads().language, family().tie_word_embeddings) {
  load_pretrained_weights({.has_decoder = true});
}

void CausalLM::prepare(Batch& batch) const {
  if (!batch.per_token.contains("labels")) {
    batch.per_token["labels"] = batch.at("input_ids");
  } else if (isolates_documents_) {
    throw InputError(
        "model.isolate_documents would cut a chat at the end of each turn; leave it out");
  }
}

std::vector<double> CausalLM::loss_weights(const Batch& batch) const {
  return {static_cast<double>(scored_positions(batch).numel())};
}

TensorMap CausalLM::forward(const Batch& batch) {
  const bool is_scored = batch.per_token.contains("labels");
  const at::Tensor positions = is_scored ? scored_positions(batch) : last_positions(batch);
  const at::Tensor hidden = is_scored && isolates_documents_
                                ? encode(by_document(batch, tokenizer()->end_of_text()), positions)
                                : encode(batch, positions);
  return {{"positions", on_device(positions)}, {"features", head_.features(hidden)}};
}

std::vector<at::Tensor> CausalLM::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor targets = outputs["targets"] =
      batch.at("labels").index_select(0, outputs.at("positions") + 1);
  const auto [sum, correct] =
      head_.cross_entropy(outputs.at("features"), targets, is_training() ? label_smoothing_ : 0);
  outputs["correct"] = correct;
  outputs["nats"] = sum.detach();
  return {sum};
}

TensorMap CausalLM::predictions(const Batch& /*batch*/, const TensorMap& outputs) {
  return {{"positions", outputs.at("positions")}, {"logits", head_.logits(outputs.at("features"))}};
}

at::Tensor CausalLM::distillation_loss(const Batch& batch, const TensorMap& outputs,
                                       const TensorMap& taught, double temperature) {
  return softmax_divergence(predictions(batch, outputs).at("logits"), taught.at("logits"),
                            temperature)
      .sum();
}

at::Tensor CausalLM::loss_against(Model& teacher, const Batch& batch, const TensorMap& outputs,
                                  double temperature) {
  const auto* const alike = dynamic_cast<const CausalLM*>(&teacher);
  if (alike == nullptr) {
    return LearnsFromTeacher::loss_against(teacher, batch, outputs, temperature);
  }
  return head_
      .divergence(outputs.at("features"), alike->head_, teacher_features(teacher, batch),
                  temperature)
      .sum();
}

bool CausalLM::count_activations(const Batch& batch, detail::ActivationCount& count) const {
  if (!backbone().count_activations(batch, scored_positions(batch).numel(), count)) return false;
  head_.count_activations(count);
  return true;
}

Metrics CausalLM::metrics() const {
  using enum LanguageMetric::Kind;
  const auto correct = [](const TensorMap& outputs) { return outputs.at("correct"); };
  return {{detail::kNextTokenAccuracy, std::make_shared<MeanMetric>(correct)},
          {"accuracy", std::make_shared<MeanMetric>(correct)},
          {"bits_per_byte", std::make_shared<LanguageMetric>(BitsPerByte, *tokenizer())},
          {"perplexity", std::make_shared<LanguageMetric>(Perplexity, *tokenizer())}};
}

std::optional<double> CausalLM::training_flops(const Batch& batch) const {
  const std::optional<double> of_backbone = TaskModel::training_flops(batch);
  if (!of_backbone) return {};
  return *of_backbone + (kFlopsPerProduct * loss_weights(batch)[0] * head_.products());
}

FileMap CausalLM::files() const {
  FileMap all = TaskModel::files();
  detail::leave_texts_open(*tokenizer(), all);
  all[kGenerationConfigFile] = generation_->file();
  return all;
}

}  // namespace tactus::tasks
