#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tactus::detail {

/// What a model knows of one of its weights, by which the parts of a split one can be joined.
struct WholeWeight {
  std::vector<std::int64_t> shape;
  /// Along it several projections lie end to end. A program may cut each of them or all at once,
  /// and the parts look the same.
  std::optional<std::int64_t> packed_dimension;
};

/// By the name that a checkpoint has for the weight. Empty for one that the model does not know.
using WholeWeights = std::function<std::optional<WholeWeight>(const std::string& stored)>;

/// For a Model that can tell them.
class KnowsWholeWeights {
 public:
  virtual ~KnowsWholeWeights() = default;
  virtual WholeWeights whole_weights() const = 0;
};

}  // namespace tactus::detail
