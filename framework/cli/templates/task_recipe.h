#pragma once

#include <string>
#include <vector>

#include "tactus/app/registry.h"

namespace tactus::detail {

/// The types of [model] that a recipe can train, each once.
std::vector<const CatalogEntry*> trainable_tasks(const Registry& registry);

/// A commented recipe: a bundled task's template, or else one that is made of the task's
/// declarations. Any other name is an InputError.
std::string recipe_for_task(const std::string& task, const Registry& registry);

}  // namespace tactus::detail
