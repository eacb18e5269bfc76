#pragma once

#include "tactus/train/task_metrics.h"

namespace tactus::tasks {

/// For each name, the mean of the output that has it.
inline Metrics means_of_outputs(const std::vector<std::string>& names) {
  Metrics means;
  for (const std::string& name : names) {
    means[name] =
        std::make_shared<MeanMetric>([name](const TensorMap& outputs) { return outputs.at(name); });
  }
  return means;
}

}  // namespace tactus::tasks
