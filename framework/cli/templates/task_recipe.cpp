#include "cli/templates/task_recipe.h"

#include <algorithm>
#include <format>

#include "cli/templates/template_files.h"
#include "config/toml.h"
#include "core/strings.h"
#include "recipe/model_names.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/config.h"
#include "tasks/bundled.h"

namespace tactus::detail {
namespace {

std::string as_comment(const std::string& text) { return "# " + join(split_at_spaces(text), " "); }

// Each key that is the task's own, as a comment that shows its default.
std::string commented_keys(Task& task) {
  std::vector<std::string> shared;
  if (task.config() != nullptr) {
    tasks::Config config = *task.config();
    shared = OptionSet::of(config).keys();
  }
  const OptionSet options = OptionSet::of(task);
  const Value defaults = options.write();
  std::string text;
  for (const OptionSummary& option : options.summaries()) {
    if (std::ranges::count(shared, option.key) > 0) continue;
    const Value* const value = defaults.find(option.key);
    const bool is_required = option.default_text == "required";
    text += std::format(
        "{}{}\n# {} = {}\n", as_comment(option.help), is_required ? " It is required." : "",
        option.key,
        value != nullptr && !is_required ? to_inline_toml(*value) : "<" + option.type + ">");
  }
  return text;
}

std::string declared_recipe(const CatalogEntry& entry, const Registry& registry) {
  const std::shared_ptr<Task> task = decltype(registry.models)::blueprint(entry);
  const bool has_labels = task->samples()->traits().has_labels();
  const std::vector<std::filesystem::path>& plugins = registry.plugins;
  const Value listed =
      OptionType<std::vector<std::filesystem::path>>::write(plugins).value_or(Value());
  return filled_template(
      template_path(task->config() != nullptr ? "family_task.toml" : "model.toml"),
      {{"# @summary@", as_comment(entry.summary)},
       {"# @plugins@\n", plugins.empty() ? "" : "plugins = " + to_inline_toml(listed) + "\n"},
       {"\"@type@\"", to_inline_toml(Value{entry.type})},
       {"# @keys@\n", commented_keys(*task)},
       {"@file@", has_labels ? "train.csv" : "train.txt"}});
}

}  // namespace

std::vector<const CatalogEntry*> trainable_tasks(const Registry& registry) {
  std::vector<const CatalogEntry*> all;
  for (const CatalogEntry& entry : registry.models.entries()) {
    const bool is_backbone = entry.is_bundled && entry.type == tasks::kBackboneType;
    if (!is_backbone && registry.models.find(entry.type) == &entry) all.push_back(&entry);
  }
  return all;
}

std::string recipe_for_task(const std::string& task, const Registry& registry) {
  const CatalogEntry* entry = registry.models.find(task);
  if (entry == nullptr) entry = registry.models.find_bundled(task_named(task));
  const std::vector<const CatalogEntry*> trainable = trainable_tasks(registry);
  if (entry == nullptr) {
    std::vector<std::string> names(trainable.size());
    std::ranges::transform(trainable, names.begin(), &CatalogEntry::type);
    throw InputError(std::format("no task is called \"{}\"{}", task, suggestion(task, names)));
  }
  if (std::ranges::count(trainable, entry) == 0) {
    throw InputError(std::format("there is no recipe for \"{}\". {}", task, entry->summary));
  }
  return entry->is_bundled ? filled_template(template_path("tasks") / (entry->type + ".toml"))
                           : declared_recipe(*entry, registry);
}

}  // namespace tactus::detail
