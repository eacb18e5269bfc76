#pragma once

#include "distributed/world.h"
#include "recipe/recipe_source.h"

namespace tactus::detail {

/// Fills the run folder from any `run.remote`, in all processes of the job together. It comes
/// before the recipe is read, since a run's checkpoints stand in for a model or a vocabulary that
/// this machine lacks. Mistakes in the recipe are left for that reading.
void fetch_before_reading(const RecipeSource& source, World& world);

}  // namespace tactus::detail
