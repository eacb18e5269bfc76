#pragma once

#include "tasks/common/kept_numbers.h"

namespace tactus::tasks {

/// Precision, recall and F1 of whole entities, over all types and for each, as seqeval computes
/// them. The pieces of a split row are joined first.
class EntityReport final : public KeptNumbers {
 public:
  explicit EntityReport(std::vector<std::string> classes);

  void update(const Batch& batch, const TensorMap& outputs) override;
  std::vector<std::string> names() const override;
  MetricReport report() const override;

 private:
  std::vector<std::string> classes_;
  std::vector<std::string> types_;
};

}  // namespace tactus::tasks
