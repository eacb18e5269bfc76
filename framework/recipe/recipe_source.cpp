#include "recipe/recipe_source.h"

#include <algorithm>
#include <format>
#include <optional>

#include "checkpoint/run_folder.h"
#include "config/bundled_recipes.h"
#include "config/layering.h"
#include "config/paths.h"
#include "config/toml.h"
#include "core/strings.h"
#include "core/text_file.h"
#include "interop/adapters/adapter_folder.h"
#include "recipe/model_names.h"
#include "tactus/config/option_types.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/pretrained/model_source.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> named_lists() {
  return {"evaluators", "metrics", "rewards", "algorithms", "callbacks"};
}

Value& evaluators_of(Value& tree) {
  if (tree.find("evaluators") == nullptr) {
    tree.set("evaluators", {.content = Value::List{}, .where = tree.where});
  }
  return *tree.find("evaluators");
}

void expand_data_eval(Value& tree) {
  const Value* const shorthand = tree.find("data.eval");
  if (shorthand == nullptr) return;
  Value entry = *shorthand;
  tree.find("data")->erase("eval");
  if (entry.is_table() && entry.find("name") == nullptr) {
    entry.set("name", {.content = std::string("eval"), .where = entry.where});
  }
  Value& evaluators = evaluators_of(tree);
  if (evaluators.is_list()) evaluators.items.insert(evaluators.items.begin(), std::move(entry));
}

fs::path parent_recipe(const Value& extends, const std::vector<fs::path>& children) {
  try {
    fs::path parent = locate_parent(extends);
    if (std::ranges::any_of(children,
                            [&](const fs::path& child) { return fs::equivalent(child, parent); })) {
      throw InputError(parent.string() + " ends up extending itself");
    }
    return parent;
  } catch (const InputError& error) {
    throw InputError(std::format("{}: extends: {}", extends.where.to_string(), error.what()));
  }
}

// A change between two names of one task keeps the parent's keys.
void unify_model_types(Value& parent, const Value& child) {
  const std::string theirs = parent.text_at("model.type");
  const std::string ours = child.text_at("model.type");
  if (theirs != ours && task_named(theirs) == task_named(ours)) parent.find("model")->erase("type");
}

Value read_with_parents(const fs::path& file, std::vector<fs::path> children = {}) {
  Value tree = read_toml(file);
  expand_data_eval(tree);
  const Value* const extends = tree.find("extends");
  if (extends == nullptr) return tree;

  children.push_back(file);
  const fs::path parent = parent_recipe(*extends, children);
  Value merged = read_with_parents(parent, children);
  // A recipe that names a bundled one should not continue that one's run.
  const BundledRecipe* const named = bundled_recipe(tree.text_at("extends"));
  if (named != nullptr && named->file == parent && merged.find("run") != nullptr) {
    merged.find("run")->erase("dir");
  }
  tree.erase("extends");
  unify_model_types(merged, tree);
  overlay(merged, tree, named_lists());
  merged.where = tree.where;
  return merged;
}

void set_run_dir(Value& tree, const fs::path& dir) {
  if (tree.find("run") == nullptr) tree.set("run", {.where = tree.where});
  Value& run = *tree.find("run");
  if (run.is_table()) run.set("dir", {.content = escape_path(dir), .where = run.where});
}

void apply_assignment(Value& tree, const std::string& flag, Problems& problems) {
  std::optional<Assignment> assignment = Assignment::parse(flag);
  if (!assignment) {
    problems.add({.source = "--set " + flag},
                 "expected key=value in UTF-8, as in optimizer.lr=1e-4");
    return;
  }
  auto& [path, text, where] = *assignment;
  if (constexpr std::string_view kShorthand = "data.eval."; path.starts_with(kShorthand)) {
    path.replace(0, kShorthand.size(), "evaluators.eval.");
  } else if (path == "data.eval") {
    const auto is_eval = [](const Value& entry) { return entry_name(entry) == "eval"; };
    if (std::erase_if(evaluators_of(tree).items, is_eval) > 0 && text.empty()) return;
  }
  assign(tree, path, text, where, named_lists(), problems);
  expand_data_eval(tree);
}

// What a key names, if that cannot be had without a download, or at all.
std::optional<std::string> lost_source(const Value& tree, std::string_view key) {
  const Value* const value = tree.find(key);
  if (value == nullptr) return {};
  try {
    const ModelSource source = key == "model.from" ? OptionType<ModelSource>::read(*value)
                                                   : OptionType<fs::path>::read(*value);
    if (!source.is_at_hand()) return source.to_string();
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): reported with the other mistakes
  }
  return {};
}

// It is not lost but yet to be downloaded, since the run began with another.
bool is_new_remote_model(const std::string& source, const fs::path& checkpoint) {
  const ModelSource named = ModelSource::parse(source);
  if ((!named.is_on_hub() && !named.is_in_bucket()) || !fs::exists(checkpoint / kRecipeFile)) {
    return false;
  }
  const std::string saved = read_toml(checkpoint / kRecipeFile).text_at("model.from");
  return saved != source && saved.find("/checkpoint-") == std::string::npos;
}

// The checkpoint's config.json counts the added tokens, which the recipe does not.
void keep_vocabulary_size(Value& tree, const fs::path& checkpoint) {
  if (tree.find("model.vocab_size") != nullptr || !fs::exists(checkpoint / kRecipeFile)) return;
  const Value saved = read_toml(checkpoint / kRecipeFile);
  if (const Value* const size = saved.find("model.vocab_size")) {
    tree.find("model")->set("vocab_size", *size);
  }
}

// A run that has a checkpoint no longer needs the model and the vocabulary that it began with. One
// that trains an adapter needs the base that its checkpoints name.
void replace_lost_sources(Value& tree) {
  for (const auto& [key, file] : {std::pair("model.from", ""),
                                  {"tokenizer.vocab", "vocab.txt"},
                                  {"tokenizer.model", "sentencepiece.model"}}) {
    const std::optional<std::string> source = lost_source(tree, key);
    if (!source) continue;
    const auto own = newest_sound(RunFolder(expand_path(tree.text_at("run.dir"))).checkpoints());
    if (!own) return;
    if (key == std::string_view("model.from") && is_new_remote_model(*source, own->path)) continue;
    if (key == std::string_view("model.from") && is_adapter(own->path)) {
      const ModelSource base = base_to_load(own->path, {});
      tree.find(key)->content = base.is_on_hub() ? base.to_string() : escape_path(base.to_string());
      continue;
    }
    if (key == std::string_view("model.from")) keep_vocabulary_size(tree, own->path);
    log::info("{} is {}; using the run's own checkpoint in its place", *source,
              ModelSource(*source).is_in_bucket() ? "not in the cache" : "gone");
    tree.find(key)->content = escape_path(fs::absolute(own->path / file));
  }
}

}  // namespace

std::optional<Assignment> Assignment::parse(const std::string& flag) {
  const std::size_t equals = flag.find('=');
  if (equals == std::string::npos || find_invalid_utf8(flag) != std::string::npos) return {};
  return Assignment{std::string(trim(flag.substr(0, equals))),
                    std::string(trim(flag.substr(equals + 1))),
                    {.source = "--set " + flag}};
}

fs::path locate_recipe(const fs::path& name) {
  if (const std::optional<fs::path> found = find_recipe(name.native(), name)) return *found;
  throw InputError(
      name.string() + ": cannot open: No such file, folder or bundled recipe" +
      recipe_suggestion(name.native()).value_or("; `tactus list recipes` shows those"));
}

fs::path locate_parent(const Value& extends) {
  const std::string name = OptionType<std::string>::read(extends);
  const fs::path place = OptionType<fs::path>::read(extends);
  const std::optional<fs::path> found = find_recipe(name, place);
  if (found && fs::is_regular_file(*found)) return *found;
  if (found && fs::is_directory(*found)) {
    throw InputError(place.string() + ": it is a folder, not a recipe");
  }
  throw InputError(place.string() + ": no such file" +
                   (found ? "" : recipe_suggestion(name).value_or("")));
}

Value read_given_tree(const RecipeSource& source, Problems& problems) {
  const bool is_folder = fs::is_directory(source.path);
  Value tree = read_with_parents(is_folder ? source.path / kRecipeFile : source.path);
  if (is_folder && !is_checkpoint(source.path)) set_run_dir(tree, source.path);
  // Its run.dir, which would tell, may be gone.
  if (is_checkpoint(source.path) && tree.find("run.defaults") == nullptr) {
    apply_assignment(tree, "run.defaults=1", problems);
  }
  for (const std::string& assignment : source.assignments) {
    apply_assignment(tree, assignment, problems);
  }
  if (tree.find("run.dir") == nullptr) set_run_dir(tree, "runs" / source.path.stem());
  return tree;
}

Value read_recipe_tree(const RecipeSource& source, Problems& problems) {
  Value tree = read_given_tree(source, problems);
  replace_lost_sources(tree);
  return tree;
}

}  // namespace tactus::detail
