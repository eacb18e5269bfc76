#pragma once

#include <utility>

#include "tasks/common/kept_numbers.h"

namespace tactus::tasks {

/// Pearson's and Spearman's correlation for each of several targets, and their means.
class Correlations final : public KeptNumbers {
 public:
  explicit Correlations(std::vector<std::string> targets) : targets_(std::move(targets)) {}

  void update(const Batch& batch, const TensorMap& outputs) override;
  std::vector<std::string> names() const override;
  MetricReport report() const override;

 private:
  std::vector<std::string> targets_;
};

}  // namespace tactus::tasks
