#pragma once

#include "recipe/recipe_source.h"
#include "tactus/app/registry.h"

namespace tactus::detail {

/// Loads the plugins that the user names with the key `plugins`: in a --set, or in a recipe of
/// their own. That key has no effect in a recipe that is stored with a run or a model, which anyone
/// may have written, nor in those that such a recipe extends.
void load_named_plugins(const RecipeSource& source, Registry& registry);

/// The run, model or file of weights by which a recipe counts as a stored one, if it does.
std::optional<std::filesystem::path> stored_with(const std::filesystem::path& recipe);

/// The flags with which a child process gets the same plugins.
std::vector<std::string> plugin_flags(const Registry& registry);

}  // namespace tactus::detail
