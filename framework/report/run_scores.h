#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "tactus/config/value.h"

namespace tactus::detail {

/// The mean loss of the latest steps, which belongs to no evaluator.
inline constexpr const char* kTrainLoss = "train_loss";

struct MetricName {
  std::string evaluator;
  std::string metric;

  auto operator<=>(const MetricName&) const = default;
  /// Such as "eval/accuracy".
  std::string to_string() const { return evaluator.empty() ? metric : evaluator + "/" + metric; }
};

struct MetricReading {
  double value = std::numeric_limits<double>::quiet_NaN();
  std::int64_t batch = 0;
  /// A benchmark's score has one.
  double standard_error = std::numeric_limits<double>::quiet_NaN();
};

struct MetricSummary {
  MetricReading least;
  MetricReading greatest;
  MetricReading last;

  void add(const MetricReading& reading);
  const MetricReading& best(bool lower_is_better) const {
    return lower_is_better ? least : greatest;
  }
};

/// Gathers the extremes and the last value of each metric from the lines of a metrics.jsonl. As for
/// savers, an evaluation before the first step does not count.
class RunScores {
 public:
  void add(const nlohmann::json& line);
  std::map<MetricName, MetricSummary> summaries() const;

 private:
  double recent_loss() const;

  std::map<MetricName, MetricSummary> evaluated_;
  MetricSummary train_loss_;
  std::deque<double> recent_losses_;
  std::int64_t batch_ = 0;
};

/// The metric by which a saver of a resolved recipe keeps its best checkpoint. The evaluator is
/// empty if it is the default one.
std::optional<MetricName> best_metric_of(const Value& recipe);

/// As a saver or a stopper of that recipe says, or else as the metric's name does.
bool lower_is_better_in(const Value& recipe, const std::string& metric);

}  // namespace tactus::detail
