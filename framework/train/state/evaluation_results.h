#pragma once

#include <set>
#include <utility>

#include "tactus/train/trainer.h"

namespace tactus {

void to_json(nlohmann::json& saved, const Evaluation& evaluation);
void from_json(const nlohmann::json& saved, Evaluation& evaluation);

}  // namespace tactus

namespace tactus::detail {

/// What the evaluators report, and the latest result of each. Inference writes them.
class EvaluationResults {
 public:
  using ByEvaluator = std::map<std::string, Evaluation>;

  explicit EvaluationResults(const TrainerSetup& setup);

  const std::vector<std::string>& evaluator_names() const { return evaluator_names_; }
  const std::vector<std::string>& metric_names() const { return metric_names_; }
  const std::vector<std::string>& metric_names(const std::string& evaluator) const;
  /// Whether a metric comes from a MetricSet. A callback may log its own under such a name.
  bool is_from_set(const std::string& metric) const { return from_sets_.contains(metric); }
  /// The evaluator that is running; otherwise empty.
  const std::string& running() const { return running_; }
  const ByEvaluator& latest() const { return latest_; }

  void begin(std::string evaluator) { running_ = std::move(evaluator); }
  void record(Evaluation result) { latest_[running_] = std::move(result); }
  void end() { running_.clear(); }
  /// Returns the results that these take the place of.
  ByEvaluator replace(ByEvaluator results) { return std::exchange(latest_, std::move(results)); }

  void save(nlohmann::json& saved) const;
  /// It leaves out the results on data whose fingerprint has changed.
  void load(const nlohmann::json& saved, const nlohmann::json& fingerprints);

 private:
  std::vector<std::string> evaluator_names_;
  std::vector<std::string> metric_names_ = {"loss"};
  /// By the evaluators that are benchmarks.
  std::map<std::string, std::vector<std::string>> score_names_;
  std::set<std::string> from_sets_;
  std::string running_;
  ByEvaluator latest_;
};

}  // namespace tactus::detail
