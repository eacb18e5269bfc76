#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/problems.h"
#include "tactus/config/value.h"

namespace tactus::detail {

/// A recipe as the command line gives it.
struct RecipeSource {
  /// A TOML file, or a run folder or checkpoint for the recipe stored in it.
  std::filesystem::path path;
  /// Each `key=value` of --set.
  std::vector<std::string> assignments;
  /// For commands that do not train, so that any program can use a run of another.
  bool skips_unknown_callbacks = false;
};

/// The two sides of a --set. An empty `text` removes the key.
struct Assignment {
  std::string key;
  std::string text;
  Location where;

  /// Empty unless it is `key=value` in UTF-8.
  static std::optional<Assignment> parse(const std::string& flag);
};

/// The file or folder that a command's RECIPE stands for, which may be a bundled recipe. If there
/// is none, an InputError suggests a name.
std::filesystem::path locate_recipe(const std::filesystem::path& name);
/// The same for the value of `extends`, which must stand for a file.
std::filesystem::path locate_parent(const Value& extends);

/// Reads a recipe, those it extends and the assignments into one tree, with [data.eval] as an
/// entry of [[evaluators]]. A file that cannot be read or parsed is an InputError.
Value read_given_tree(const RecipeSource& source, Problems& problems);
/// The same, with the run's own checkpoint in the place of a model or a vocabulary that is gone.
Value read_recipe_tree(const RecipeSource& source, Problems& problems);

}  // namespace tactus::detail
