#include "tactus/tasks/class_model.h"

#include <ATen/ATen.h>

#include <format>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/train/task_metrics.h"
#include "tasks/common/class_report.h"
#include "tasks/common/soft_targets.h"

namespace tactus::tasks {
namespace {

std::vector<std::string> outputs_for(const std::vector<std::string>& classes, ProblemType problem) {
  if (classes.empty()) {
    throw InputError("the data does not name its classes; list them in model.labels");
  }
  if (problem != ProblemType::Binary) return classes;
  if (classes.size() == 2) return {classes[1]};
  throw InputError(
      std::format("model.problem_type: \"binary\" needs two classes, and there are {}: {}",
                  classes.size(), detail::brief_list(classes)));
}

}  // namespace

void ClassOptions::declare(OptionSet& options) {
  HeadedOptions::declare(options);
  declare_matching(options);
  options.add("labels", labels, "The classes' names. The data has these, or their numbers from 0.")
      .by_default("those of `model.from` if they fit, or else the training data's")
      .check([this] {
        const bool repeats = std::set(labels.begin(), labels.end()).size() != labels.size();
        if (labels.size() == 1 || (repeats && !may_repeat_labels)) {
          throw InputError("expected two or more names, all different");
        }
      });
  options
      .add("class_weights", class_weights,
           "How much each class counts in the training loss: in order, by name, or so that all "
           "weigh alike in the training data.")
      .by_default("1 for each");
}

// To transformers, one output with a sigmoid is a multi-label head of one class.
ClassModel::ClassModel(const ClassOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
                       ClassifierHeadOptions Heads::* kind, ProblemType problem,
                       const Dataset* train_data)
    : HeadedModel(options, std::move(tokenizer), kind,
                  outputs_for(validated(options).labels, problem),
                  problem == ProblemType::SingleLabel ? "" : "multi_label_classification"),
      classes_(options.labels),
      problem_(problem) {
  std::vector<double> weights =
      options.class_weights.of(classes_, problem == ProblemType::MultiLabel, train_data);
  if (weights.empty()) return;
  if (problem == ProblemType::Binary) weights = {weights[1] / weights[0]};
  class_weights_ = at::tensor(weights).to(at::kFloat);
}

at::Tensor ClassModel::active_weights() const {
  return is_training() && class_weights_.defined() ? on_device(class_weights_) : at::Tensor();
}

at::Tensor ClassModel::targets_of(const Batch& batch, const TensorMap& outputs) {
  const at::Tensor& labels = batch.at("labels");
  return outputs.contains("positions") ? labels.index_select(0, outputs.at("positions")) : labels;
}

// What PyTorch's CrossEntropyLoss and BCEWithLogitsLoss divide by.
std::vector<double> ClassModel::loss_weights(const Batch& batch) const {
  const at::Tensor& labels = batch.on_host().at("labels");
  if (problem_ != ProblemType::SingleLabel) return {static_cast<double>(labels.numel())};
  const at::Tensor targets = labels.masked_select(labels.ne(kNoLabel));
  if (!is_training() || !class_weights_.defined()) return {static_cast<double>(targets.numel())};
  return {class_weights_.index_select(0, targets).sum(at::kDouble).item<double>()};
}

std::vector<at::Tensor> ClassModel::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor targets = outputs["targets"] = targets_of(batch, outputs);
  const at::Tensor& logits = outputs.at("logits");
  const double smoothing = is_training() ? label_smoothing_ : 0;
  if (problem_ == ProblemType::SingleLabel) {
    return {at::cross_entropy_loss(logits, targets, active_weights(), at::Reduction::Sum, kNoLabel,
                                   smoothing)};
  }
  const at::Tensor shares =
      (targets.to(at::kFloat).view_as(logits) * (1 - smoothing)) + (smoothing / 2);
  return {at::binary_cross_entropy_with_logits(logits, shares, {}, active_weights(),
                                               at::Reduction::Sum)};
}

at::Tensor ClassModel::distillation_loss(const Batch& batch, const TensorMap& outputs,
                                         const TensorMap& taught, double temperature) {
  const at::Tensor& logits = outputs.at("logits");
  if (problem_ != ProblemType::SingleLabel) {
    return sigmoid_divergence(logits, taught.at("logits"), temperature).sum();
  }
  const at::Tensor rows = softmax_divergence(logits, taught.at("logits"), temperature);
  const at::Tensor weights = active_weights();
  return (weights.defined() ? rows * weights.index_select(0, targets_of(batch, outputs)) : rows)
      .sum();
}

Metrics ClassModel::metrics() const {
  const bool is_multi_label = problem_ == ProblemType::MultiLabel;
  Metrics all = {{"class report", std::make_shared<ClassReport>(classes_, is_multi_label)}};
  if (is_multi_label) return all;
  using enum ClassMetric::Kind;
  for (const auto& [name, kind] :
       {std::pair("accuracy", Accuracy), {"f1", F1}, {"matthews", Matthews}}) {
    all[name] = std::make_shared<ClassMetric>(kind, std::ssize(classes_));
  }
  return all;
}

}  // namespace tactus::tasks
