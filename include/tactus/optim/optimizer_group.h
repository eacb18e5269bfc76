#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tactus {

/// Parameters that an optimizer updates with the same settings.
struct OptimizerGroup {
  std::vector<std::string> parameters;
  double learning_rate = 0;
  /// Empty if the optimizer does not say.
  std::optional<double> weight_decay;
};

}  // namespace tactus
