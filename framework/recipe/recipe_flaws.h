#pragma once

#include <vector>

#include "recipe/recipe.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// Throws an InputError for the mistakes that show only once the data has been read.
void refuse_flaws(const Recipe& recipe, const State& state, const Dataset& data,
                  const std::vector<Evaluator>& evaluators);

}  // namespace tactus::detail
