#pragma once

#include <string>
#include <vector>

#include "tactus/core/maps.h"

namespace tactus {

/// How stored weights differ from a model's, by name.
struct WeightMismatch {
  std::vector<std::string> missing;     ///< in the model, not in the file
  std::vector<std::string> unexpected;  ///< in the file, not in the model
  std::vector<std::string> misshapen;   ///< in both, with different shapes

  bool empty() const { return missing.empty() && unexpected.empty() && misshapen.empty(); }
  /// One line that lists all three.
  std::string describe() const;
};

namespace detail {

/// Names that match a pattern in `ignore` count on neither side.
WeightMismatch compare_weights(const TensorMap& model, const TensorMap& stored,
                               const std::vector<std::string>& ignore = {});
/// Copies each stored tensor into the model's of the same name and shape, converting its type.
void copy_weights(const TensorMap& model, const TensorMap& stored,
                  const std::vector<std::string>& ignore = {});
/// A copy on the CPU that later training does not change.
TensorMap detached_copy(const TensorMap& tensors);

}  // namespace detail
}  // namespace tactus
