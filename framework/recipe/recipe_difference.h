#pragma once

#include <filesystem>

#include "recipe/recipe.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// Logs how a recipe differs from the resolved one in the file `saved`.
RecipeChanges compare_with_saved(const Recipe& recipe, const std::filesystem::path& saved);

/// For using a checkpoint's weights: logs the differences in the tables that begin with one of
/// `prefixes`, and throws an InputError if a fixed key is among them.
void check_against_checkpoint(const Recipe& recipe, const std::filesystem::path& checkpoint,
                              const std::vector<std::string>& prefixes);

}  // namespace tactus::detail
