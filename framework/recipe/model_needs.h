#pragma once

#include "recipe/recipe.h"

// What a recipe's data must know of its model, which is built later. `context` has the model's
// targets, its pretrained files and its checkpoint.
namespace tactus::detail {

LabelNames label_names_for(const Recipe& recipe, const BuildContext& context);
Prompts prompts_for(const Recipe& recipe, const BuildContext& context);

/// `load.from` takes a head as it is, so other classes than its own are an InputError. It is for a
/// context whose training data has been built.
void check_loaded_classes(const Recipe& recipe, const BuildContext& context);

}  // namespace tactus::detail
