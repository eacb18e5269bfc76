#include "train/state/evaluation_results.h"

#include <algorithm>

#include "tactus/optim/alternating.h"
#include "tactus/train/metric_set.h"
#include "tactus/train/model.h"
#include "train/evaluation/benchmark_rows.h"

namespace tactus {

void to_json(nlohmann::json& saved, const Evaluation& evaluation) {
  saved = {
      {"batch", evaluation.batch}, {"count", evaluation.count}, {"metrics", evaluation.metrics}};
  if (!evaluation.standard_errors.empty()) saved["standard_errors"] = evaluation.standard_errors;
}

void from_json(const nlohmann::json& saved, Evaluation& evaluation) {
  saved.at("batch").get_to(evaluation.batch);
  saved.at("count").get_to(evaluation.count);
  saved.at("metrics").get_to(evaluation.metrics);
  saved.value("standard_errors", nlohmann::json::object()).get_to(evaluation.standard_errors);
}

}  // namespace tactus

namespace tactus::detail {

EvaluationResults::EvaluationResults(const TrainerSetup& setup) {
  for (const Evaluator& evaluator : setup.evaluators) {
    evaluator_names_.push_back(evaluator.name);
    if (const Benchmark* const benchmark = benchmark_of(evaluator)) {
      score_names_[evaluator.name] = benchmark->score_names();
    }
  }
  std::ranges::transform(turn_names(*setup.optimizer), std::back_inserter(metric_names_),
                         loss_of_turn);
  std::ranges::copy(setup.model->loss_names(), std::back_inserter(metric_names_));
  for (const auto& [name, metric] : setup.metrics) {
    if (const auto* const set = dynamic_cast<const MetricSet*>(metric.get())) {
      for (const std::string& figure : set->names()) from_sets_.insert(figure);
    } else {
      metric_names_.push_back(name);
    }
  }
  for (const std::string& name : metric_names_) from_sets_.erase(name);
  std::ranges::copy(from_sets_, std::back_inserter(metric_names_));
}

const std::vector<std::string>& EvaluationResults::metric_names(
    const std::string& evaluator) const {
  const auto scores = score_names_.find(evaluator);
  return scores != score_names_.end() ? scores->second : metric_names_;
}

void EvaluationResults::save(nlohmann::json& saved) const { saved["evaluations"] = latest_; }

void EvaluationResults::load(const nlohmann::json& saved, const nlohmann::json& fingerprints) {
  saved.at("evaluations").get_to(latest_);
  std::erase_if(latest_, [&](const auto& entry) {
    const auto data_of = nlohmann::json::json_pointer("/evaluators") / entry.first;
    return saved.at("fingerprints").value(data_of, "") != fingerprints.value(data_of, "");
  });
}

}  // namespace tactus::detail
