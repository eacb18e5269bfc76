#pragma once

#include <utility>

#include "tasks/common/kept_numbers.h"

namespace tactus::tasks {

/// The area under the ROC curve of each class against the rest, as scikit-learn computes it, and
/// the mean over the classes that some rows have and some lack. It keeps every probability.
class Auroc final : public KeptNumbers {
 public:
  Auroc(std::vector<std::string> classes, bool is_multi_label)
      : classes_(std::move(classes)), is_multi_label_(is_multi_label) {}

  void update(const Batch& batch, const TensorMap& outputs) override;
  std::vector<std::string> names() const override;
  MetricReport report() const override;

 private:
  /// Both of two rival classes have the same curve.
  bool has_one_curve() const { return classes_.size() == 2 && !is_multi_label_; }

  std::vector<std::string> classes_;
  bool is_multi_label_;
};

}  // namespace tactus::tasks
