#pragma once

#include <map>
#include <vector>

#include "cli/sweep/sweep_plan.h"

namespace tactus::detail {

/// A sweep's results: its runs in groups that differ only in their seed, the best group first.
class SweepRanking {
 public:
  /// Reads the metrics of the runs that have finished.
  explicit SweepRanking(const SweepPlan& plan);

  /// The metrics that any of them has.
  std::vector<MetricName> metric_names() const;
  void rank(const Objective& objective);
  void print_table() const;
  /// A line for each run.
  void print_json() const;

 private:
  struct Result {
    const SweepRun* run;
    std::map<MetricName, MetricSummary> metrics;
    /// Up to its best checkpoint. Empty if it keeps none.
    std::map<MetricName, MetricSummary> until_best;
    /// NaN if it has none.
    double score = 0;
  };

  struct Group {
    std::vector<GridSetting> settings;
    std::vector<Result> results;
    /// Of the results that have a score.
    std::size_t count = 0;
    double mean = 0;
    double deviation = 0;

    void average(const Objective& objective);
  };

  std::vector<Group> groups_;
  Objective objective_;
};

}  // namespace tactus::detail
