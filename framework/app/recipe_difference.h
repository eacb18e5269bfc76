#pragma once

#include <string>
#include <vector>

#include "tactus/app/recipe.h"

namespace tactus::detail {

/// Logs how a recipe differs from the resolved one that a checkpoint holds, and returns the fixed
/// keys among the differences.
std::vector<std::string> compare_with_saved(const Recipe& recipe, const Value& saved);

}  // namespace tactus::detail
