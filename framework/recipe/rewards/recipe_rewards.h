#pragma once

#include "recipe/recipe.h"

namespace tactus::detail {

void add_rewards(Catalog<Reward, RewardBlueprint>& rewards);

/// Its enabled `[[rewards]]`, with their names and weights. None of them has run anything yet.
Rewards build_rewards(const Recipe& recipe, const BuildContext& context);

}  // namespace tactus::detail
