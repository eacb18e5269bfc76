#pragma once

#include <future>
#include <string>
#include <vector>

namespace tactus::tasks {

/// What came of loading a pretrained model.
struct LoadedWeights {
  /// Of all that it stores. Only an adapter needs it, so the first get() may have to read them all.
  std::shared_future<std::string> checksum;
  /// The model's weights that it lacked, or had in another shape.
  std::vector<std::string> fresh;
};

}  // namespace tactus::tasks
