#include "tasks/regressor/correlations.h"

#include <ATen/ATen.h>

#include <format>

#include "tactus/data/batch.h"
#include "tactus/train/task_metrics.h"

namespace tactus::tasks {

void Correlations::update(const Batch& /*batch*/, const TensorMap& outputs) {
  keep(at::cat({outputs.at("logits"), outputs.at("targets")}, 1));
}

std::vector<std::string> Correlations::names() const {
  std::vector<std::string> all = {"pearson", "spearman"};
  if (targets_.size() > kMostReportedClasses) return all;
  for (const std::string& target : targets_) {
    all.insert(all.end(), {"pearson/" + target, "spearman/" + target});
  }
  return all;
}

MetricReport Correlations::report() const {
  using enum Correlation::Kind;
  const std::int64_t count = std::ssize(targets_);
  const at::Tensor rows = rows_of(2 * count);
  MetricReport report;
  for (const auto& [figure, kind] : {std::pair("pearson", Pearson), {"spearman", Spearman}}) {
    for (std::int64_t i = 0; i < count; ++i) {
      Correlation one(kind);
      one.update({}, {{"logits", rows.narrow(1, i, 1)}, {"targets", rows.select(1, count + i)}});
      const double value = report.values[std::format("{}/{}", figure, targets_[i])] = one.value();
      report.values[figure] += value / static_cast<double>(count);
    }
  }
  return report;
}

}  // namespace tactus::tasks
