#include "tactus/tasks/classifier.h"

#include <ATen/ATen.h>

#include <format>
#include <set>

#include "tactus/core/model_description.h"
#include "tasks/classifier/auroc.h"
#include "tasks/common/printed_numbers.h"

namespace tactus::tasks {

void ClassifierOptions::declare(OptionSet& options) {
  ClassOptions::declare(options);
  options
      .add_choice(
          "problem_type", problem_type, {"single_label", "multi_label", "binary"},
          "One class for each row; any number of them; or one of two, from a single output.")
      .by_default("`single_label`")
      .fixed();
}

Classifier::Classifier(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
                       const Dataset* train_data)
    : ClassModel(options, std::move(tokenizer), &Heads::sequence,
                 options.problem_type.value_or(ProblemType::SingleLabel), train_data) {
  std::set<std::string> seen;
  for (const std::string& name : classes()) {
    distinct_names_.push_back(
        seen.insert(name).second ? name : std::format("{} ({})", name, distinct_names_.size()));
  }
}

std::string Classifier::class_suffix() const {
  return family().reads_images() ? "ForImageClassification" : "ForSequenceClassification";
}

Metrics Classifier::metrics() const {
  Metrics all = ClassModel::metrics();
  if (classes().size() <= kMostReportedClasses) {
    all["ROC curves"] = std::make_shared<Auroc>(classes(), problem() == ProblemType::MultiLabel);
  }
  return all;
}

nlohmann::json Classifier::describe_task() const {
  nlohmann::json task = ClassModel::describe_task();
  if (problem() != ProblemType::Binary) return task;
  task[detail::kBinaryClassesKey] = classes();
  task["sentence_transformers"]["activation_fn"] = "torch.nn.modules.activation.Sigmoid";
  return task;
}

Prediction Classifier::interpret(const Input& input, const at::Tensor& rows,
                                 std::int64_t top) const {
  const bool is_multi_label = problem() == ProblemType::MultiLabel;
  // A sigmoid is a softmax against a logit of 0.
  const at::Tensor logits = problem() == ProblemType::Binary ? at::pad(rows[0], {1, 0}) : rows[0];
  const std::vector<float> probabilities =
      floats_in(is_multi_label ? logits.sigmoid() : logits.softmax(0));
  const at::Tensor order = logits.argsort(/*stable=*/true, 0, /*descending=*/true);
  std::vector<std::string> shown;
  nlohmann::json json;
  if (is_multi_label) json["labels"] = nlohmann::json::array();
  for (std::int64_t rank = 0; rank < order.size(0); ++rank) {
    const std::int64_t id = order.const_data_ptr<std::int64_t>()[rank];
    const std::string& name = classes()[id];
    if (is_multi_label && probabilities[id] > 0.5) json["labels"].push_back(name);
    if (!is_multi_label && rank == 0) {
      json = {{"label", name}, {"probability", shortest(probabilities[id])}};
    }
    if (rank < top) shown.push_back(std::format("{} {:.1f}%", name, 100 * probabilities[id]));
    json["probabilities"][distinct_names_[id]] = shortest(probabilities[id]);
  }
  return answer_to(input, detail::join(shown, ", "), json);
}

}  // namespace tactus::tasks
