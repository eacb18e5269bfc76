#include "config/bundled_recipes.h"

#include <algorithm>
#include <format>
#include <fstream>

#include "core/installation.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::string_view without_toml(std::string_view name) {
  constexpr std::string_view kExtension = ".toml";
  if (name.ends_with(kExtension)) name.remove_suffix(kExtension.size());
  return name;
}

std::vector<BundledRecipe> installed_recipes() {
  const fs::path folder = bundled_recipes_folder();
  std::vector<BundledRecipe> recipes;
  std::error_code absent;
  for (const fs::path& file : fs::recursive_directory_iterator(folder, absent)) {
    if (file.extension() != ".toml") continue;
    recipes.push_back({file.lexically_relative(folder).replace_extension(), file});
  }
  std::ranges::sort(recipes, {}, &BundledRecipe::name);
  return recipes;
}

}  // namespace

std::string BundledRecipe::summary() const {
  std::ifstream lines(file);
  std::string comment;
  for (std::string line; std::getline(lines, line) && line.starts_with("# ");) {
    comment += line.substr(2) + ' ';
  }
  // The full stop of "et al. (2016)" ends no sentence.
  std::size_t end = comment.find(". ");
  while (end != std::string::npos && comment[end + 2] == '(') end = comment.find(". ", end + 2);
  return std::string(trim(end == std::string::npos ? comment : comment.substr(0, end + 1)));
}

fs::path bundled_recipes_folder() { return installed_file("share/tactus/recipes"); }

const std::vector<BundledRecipe>& bundled_recipes() {
  static const std::vector<BundledRecipe> recipes = installed_recipes();
  return recipes;
}

const BundledRecipe* bundled_recipe(std::string_view name) {
  const auto found = std::ranges::find(bundled_recipes(), without_toml(name), &BundledRecipe::name);
  return found != bundled_recipes().end() ? &*found : nullptr;
}

std::optional<std::string> recipe_suggestion(std::string_view name) {
  std::vector<std::string> names;
  for (const BundledRecipe& recipe : bundled_recipes()) names.push_back(recipe.name);
  // A clone's path of the recipe, such as recipes/bert/tiny.toml, is close to its name.
  if (constexpr std::string_view kFolder = "recipes/"; name.starts_with(kFolder)) {
    name.remove_prefix(kFolder.size());
  }
  const std::string text = suggestion(without_toml(name), names);
  return text.ends_with('?') ? std::optional(text) : std::nullopt;
}

std::optional<fs::path> find_recipe(std::string_view name, const fs::path& place) {
  // A broken link, or a place that cannot be looked at, is the user's to hear of.
  std::error_code error;
  if (fs::symlink_status(place, error).type() != fs::file_type::not_found) return place;
  if (fs::path own = place.string() + ".toml"; fs::is_regular_file(own, error)) return own;
  if (const BundledRecipe* const recipe = bundled_recipe(name)) return recipe->file;
  return {};
}

void refuse_recipe_as_model(const std::string& name) {
  const std::size_t slash = name.find('/');
  const auto shares_folder = [&](const BundledRecipe& recipe) {
    return recipe.name.starts_with(name.substr(0, slash + 1));
  };
  if (slash == std::string::npos || name.find('@') != std::string::npos ||
      std::ranges::none_of(bundled_recipes(), shares_folder)) {
    return;
  }
  if (bundled_recipe(name) != nullptr) {
    throw InputError(
        std::format("{0} is a bundled recipe and no model; give its run folder, or {0}@main for "
                    "the hub's model",
                    name));
  }
  if (const std::optional<std::string> hint = recipe_suggestion(name)) {
    throw InputError(
        std::format("{0}: no such recipe{1} For the hub's model, write {0}@main", name, *hint));
  }
}

}  // namespace tactus::detail
