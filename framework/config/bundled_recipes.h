#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The recipes that are installed with Tactus, and their names, such as "bert/tiny".
namespace tactus::detail {

struct BundledRecipe {
  std::string name;
  std::filesystem::path file;

  /// The first sentence of its opening comment.
  std::string summary() const;
};

std::filesystem::path bundled_recipes_folder();

/// In the order of their names.
const std::vector<BundledRecipe>& bundled_recipes();

/// Null if there is none of this name, which may end in ".toml".
const BundledRecipe* bundled_recipe(std::string_view name);

/// The end of a message, `; did you mean "bert/tiny"?`, if a bundled recipe's name is close.
std::optional<std::string> recipe_suggestion(std::string_view name);

/// What `name` stands for, where as a path it means `place`. The user's own file or folder there
/// comes first, then their file with ".toml" added, and then a bundled recipe.
std::optional<std::filesystem::path> find_recipe(std::string_view name,
                                                 const std::filesystem::path& place);

/// For a name that would be sent to the hub: an InputError if it is a bundled recipe's, or nearly.
void refuse_recipe_as_model(const std::string& name);

}  // namespace tactus::detail
