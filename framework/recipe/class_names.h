#pragma once

#include "recipe/recipe.h"

namespace tactus::detail {

/// What the recipe and the model that it begins with call the classes. `loads_checkpoint` says
/// that `pretrained` describes a checkpoint whose head is taken as it is.
LabelNames label_names_for(const Recipe& recipe, const ModelDescription& pretrained,
                           bool loads_checkpoint);

/// `load.from` takes a head as it is, so other classes than its own are an InputError. The given
/// `labels` are those of the training data.
void check_loaded_classes(const Recipe& recipe, const LabelNames& labels);

}  // namespace tactus::detail
