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
  /// A number that the pieces of a row share, and no other row of the file has.
  std::int64_t row = 0;
  /// Its place among those, from 0.
  std::int64_t piece = 0;
};

}  // namespace tactus
