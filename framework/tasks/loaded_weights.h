#pragma once

#include <string>
#include <vector>

namespace tactus::tasks {

/// What came of loading a pretrained model.
struct LoadedWeights {
  /// Of all that it stores.
  std::string checksum;
  /// The model's weights that it lacked, or had in another shape.
  std::vector<std::string> fresh;
};

}  // namespace tactus::tasks
