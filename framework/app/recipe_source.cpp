#include "tactus/app/recipe_source.h"

#include <algorithm>
#include <format>

#include "tactus/checkpoint/manifest.h"
#include "tactus/config/layering.h"
#include "tactus/config/option_types.h"
#include "tactus/config/paths.h"
#include "tactus/config/toml.h"
#include "tactus/core/errors.h"
#include "tactus/core/strings.h"
#include "tactus/core/text_file.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> named_lists() { return {"evaluators", "algorithms", "callbacks"}; }

void expand_data_eval(Value& tree) {
  const Value* const shorthand = tree.find("data.eval");
  if (shorthand == nullptr) return;
  Value entry = *shorthand;
  tree.find("data")->erase("eval");
  if (entry.is_table() && entry.find("name") == nullptr) {
    entry.set("name", {.content = std::string("eval"), .where = entry.where});
  }
  if (tree.find("evaluators") == nullptr) tree.set("evaluators", {.content = Value::List{}, .where = entry.where});
  Value& evaluators = *tree.find("evaluators");
  if (evaluators.is_list()) evaluators.items.insert(evaluators.items.begin(), std::move(entry));
}

fs::path parent_recipe(const Value& extends, const std::vector<fs::path>& children) {
  try {
    fs::path parent = OptionType<fs::path>::read(extends);
    if (!fs::is_regular_file(parent)) throw InputError(parent.string() + ": no such file");
    if (std::ranges::any_of(children, [&](const fs::path& child) { return fs::equivalent(child, parent); })) {
      throw InputError(parent.string() + " ends up extending itself");
    }
    return parent;
  } catch (const InputError& error) {
    throw InputError(std::format("{}: extends: {}", extends.where.to_string(), error.what()));
  }
}

Value read_with_parents(const fs::path& file, std::vector<fs::path> children = {}) {
  Value tree = read_toml(file);
  expand_data_eval(tree);
  const Value* const extends = tree.find("extends");
  if (extends == nullptr) return tree;

  children.push_back(file);
  Value merged = read_with_parents(parent_recipe(*extends, children), children);
  tree.erase("extends");
  overlay(merged, tree, named_lists());
  merged.where = tree.where;
  return merged;
}

void set_run_dir(Value& tree, const fs::path& dir) {
  if (tree.find("run") == nullptr) tree.set("run", {.where = tree.where});
  Value& run = *tree.find("run");
  if (run.is_table()) run.set("dir", {.content = escape_path(dir), .where = run.where});
}

void apply_assignment(Value& tree, const std::string& assignment, Problems& problems) {
  const Location where{.source = "--set " + assignment};
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || find_invalid_utf8(assignment) != std::string::npos) {
    problems.add(where, "expected key=value in UTF-8, as in optimizer.lr=1e-4");
    return;
  }
  std::string path(trim(assignment.substr(0, equals)));
  if (constexpr std::string_view kShorthand = "data.eval."; path.starts_with(kShorthand)) {
    path.replace(0, kShorthand.size(), "evaluators.eval.");
  }
  assign(tree, path, trim(std::string_view(assignment).substr(equals + 1)), where, named_lists(), problems);
}

}  // namespace

Value read_recipe_tree(const RecipeSource& source, Problems& problems) {
  const bool is_run_folder = fs::exists(source.path / "run.json");
  Value tree = read_with_parents(is_run_folder ? source.path / kRecipeFile : source.path);
  if (is_run_folder) set_run_dir(tree, source.path);
  for (const std::string& assignment : source.assignments) apply_assignment(tree, assignment, problems);
  if (tree.find("run.dir") == nullptr) set_run_dir(tree, "runs" / source.path.stem());
  return tree;
}

}  // namespace tactus::detail
