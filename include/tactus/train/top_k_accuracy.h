#pragma once

#include <cstdint>

#include "tactus/config/options.h"
#include "tactus/train/task_metrics.h"

namespace tactus {

/// The options of TopKAccuracy.
struct TopKAccuracyOptions {
  std::int64_t k = 5;

  void declare(OptionSet& options);
};

/// How often the target is among the `k` likeliest classes. The model's outputs or predictions
/// must have "logits" [rows, classes] and "targets" [rows].
class TopKAccuracy final : public MeanMetric {
 public:
  using Options = TopKAccuracyOptions;

  explicit TopKAccuracy(const Options& options = {});

  bool needs_predictions() const override { return true; }
};

}  // namespace tactus
