#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "tactus/train/attachment.h"
#include "tactus/train/metric.h"

namespace tactus {

/// What a MetricSet gives at the end of an evaluation.
struct MetricReport {
  std::map<std::string, double> values;
  std::map<std::string, LoggedTable> tables;
  /// Each is logged after the evaluator's name.
  std::vector<std::string> warnings;
};

/// Several figures that follow from what one Metric gathers. The name that it is listed under is
/// not reported, and a plain Metric of the same name as one of its figures takes that one's place.
class MetricSet : public Metric {
 public:
  /// The keys that report() will give values for. A figure of one class is "FIGURE/CLASS".
  virtual std::vector<std::string> names() const = 0;
  /// A value named "loss" replaces the evaluation's.
  virtual MetricReport report() const = 0;

  double value() const final { return std::numeric_limits<double>::quiet_NaN(); }
};

}  // namespace tactus
