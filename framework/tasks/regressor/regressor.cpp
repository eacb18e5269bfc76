#include "tactus/tasks/regressor.h"

#include <ATen/ATen.h>

#include <format>

#include "tactus/core/errors.h"
#include "tactus/train/task_metrics.h"
#include "tasks/common/printed_numbers.h"
#include "tasks/regressor/correlations.h"

namespace tactus::tasks {

void RegressorOptions::declare(OptionSet& options) {
  HeadedOptions::declare(options);
  declare_matching(options);
  options
      .add_choice("activation", activation, {"identity", "sigmoid"},
                  "What the output goes through. `sigmoid` is for labels from 0 to 1.")
      .by_default("that of a cross-encoder in `from`, or else `identity`");
}

Regressor::Regressor(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : HeadedModel(validated(options), std::move(tokenizer), &Heads::sequence, options.targets,
                  "regression"),
      predicts_sigmoid_(options.activation == Options::Activation::Sigmoid) {}

TensorMap Regressor::forward(const Batch& batch) {
  const at::Tensor logits = pooled_logits(batch);
  return {{"logits", predicts_sigmoid_ ? logits.sigmoid() : logits}};
}

// Unless it is told otherwise, a CrossEncoder puts one output through a sigmoid.
nlohmann::json Regressor::describe_task() const {
  nlohmann::json task = HeadedModel::describe_task();
  if (!predicts_sigmoid_ && output_names().size() > 1) return task;
  task["sentence_transformers"]["activation_fn"] = predicts_sigmoid_
                                                       ? "torch.nn.modules.activation.Sigmoid"
                                                       : "torch.nn.modules.linear.Identity";
  return task;
}

std::vector<double> Regressor::loss_weights(const Batch& batch) const {
  if (predicts_sigmoid_ && is_training()) {
    const at::Tensor& labels = batch.on_host().at("labels");
    if (!labels.clamp(0, 1).equal(labels)) {
      throw InputError(
          "the model's sigmoid gives numbers from 0 to 1, and a label is beyond those; set "
          "model.activation = \"identity\"");
    }
  }
  return {static_cast<double>(batch.samples() * std::ssize(output_names()))};
}

std::vector<at::Tensor> Regressor::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor targets = outputs["targets"] = batch.at("labels");
  const at::Tensor& values = outputs.at("logits");
  if (targets.numel() != values.numel()) {
    throw InputError(std::format("the data has {} numbers for each row, and the model predicts {}",
                                 targets.numel() / batch.samples(), values.size(1)));
  }
  return {(values - targets.view_as(values)).square().sum()};
}

at::Tensor Regressor::distillation_loss(const Batch& /*batch*/, const TensorMap& outputs,
                                        const TensorMap& taught, double /*temperature*/) {
  return (outputs.at("logits") - taught.at("logits")).square().sum();
}

Metrics Regressor::metrics() const {
  if (output_names().size() > 1) {
    return {{"correlations", std::make_shared<Correlations>(output_names())}};
  }
  return {{"pearson", std::make_shared<Correlation>(Correlation::Kind::Pearson)},
          {"spearman", std::make_shared<Correlation>(Correlation::Kind::Spearman)}};
}

Prediction Regressor::interpret(const Input& input, const at::Tensor& rows,
                                std::int64_t /*top*/) const {
  const std::vector<float> values = floats_in(rows);
  if (values.size() == 1) {
    return answer_to(input, std::format("{:.4f}", values[0]), {{"value", shortest(values[0])}});
  }
  std::vector<std::string> shown;
  nlohmann::json json;
  for (std::size_t i = 0; i < values.size(); ++i) {
    shown.push_back(std::format("{} {:.4f}", output_names()[i], values[i]));
    json["values"][output_names()[i]] = shortest(values[i]);
  }
  return answer_to(input, detail::join(shown, ", "), json);
}

}  // namespace tactus::tasks
