#pragma once

#include "datasets/held_out.h"
#include "recipe/recipe.h"

namespace tactus::detail {

/// Empty for a run that begins afresh.
std::filesystem::path checkpoint_to_resume(const RunOptions& run);

/// Holds out what the recipe's [data.train] asks for. `checkpoint` is the one to be loaded, if that
/// is not the run's own.
DatasetSplit split_for(const Recipe& recipe, const std::shared_ptr<const Dataset>& data,
                       const std::filesystem::path& checkpoint);

}  // namespace tactus::detail
