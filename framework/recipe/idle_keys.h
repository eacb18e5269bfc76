#pragma once

#include "recipe/recipe.h"

namespace tactus::detail {

/// Throws an InputError for each key of the recipe's data that cannot change what its model
/// learns, such as a language model's `label`.
void refuse_idle_data_keys(const Recipe& recipe);

}  // namespace tactus::detail
