#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/train/metric_set.h"

namespace tactus::tasks {

/// Precision, recall and F1 by class and as macro averages, as scikit-learn computes them, from the
/// outputs "logits" and "targets". With one class for each row it adds a confusion matrix, and with
/// several the share of rows that are wholly right and the micro-averaged F1.
class ClassReport final : public MetricSet {
 public:
  ClassReport(std::vector<std::string> classes, bool is_multi_label);

  void reset() override { counts_.zero_(); }
  void update(const Batch& batch, const TensorMap& outputs) override;
  std::optional<std::vector<double>> partial() const override;
  void merge(const std::vector<double>& partial) override;
  std::vector<std::string> names() const override;
  MetricReport report() const override;

 private:
  void add_figures(MetricReport& report) const;
  LoggedTable confusion_matrix() const;
  std::optional<std::string> constant_prediction() const;

  std::vector<std::string> classes_;
  bool is_multi_label_;
  /// The tensors below are views of this one.
  at::Tensor counts_;
  at::Tensor actual_, predicted_, hits_, rows_, right_rows_;
  /// Empty if there is no confusion matrix.
  at::Tensor confusion_;
};

}  // namespace tactus::tasks
