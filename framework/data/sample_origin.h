#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace tactus {

/// Where a sample's text begins.
struct SampleOrigin {
  /// Null if it is not known.
  std::shared_ptr<const std::string> file;
  /// From 1.
  std::int64_t line = 0;
};

}  // namespace tactus
