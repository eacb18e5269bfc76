#pragma once

#include "tactus/app/plan.h"
#include "tactus/app/recipe.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// The settings that are valid and still cannot do what they are for, each with its place. `check`
/// refuses them. `train` only warns, since such recipes have always run.
std::vector<std::string> flaws_of(const Recipe& recipe, const Plan& plan,
                                  const std::vector<Evaluator>& evaluators);

}  // namespace tactus::detail
