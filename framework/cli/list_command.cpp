#include <algorithm>
#include <format>
#include <iostream>

#include "cli/commands.h"
#include "config/bundled_recipes.h"
#include "config/reference.h"
#include "core/strings.h"
#include "recipe/recipe.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/tasks/family.h"

namespace tactus::detail {
namespace {

constexpr const char* kRecipesTopic = "recipes";

std::vector<OptionSummary> keys_of(const CatalogEntry& entry, const Slot& slot) {
  Part part(slot);
  const auto common = std::ssize(part.options.summaries());
  part.choose_type(entry);
  part.declare_own_keys();
  const std::vector<OptionSummary> all = part.options.summaries();
  return {all.begin() + common, all.end()};
}

std::vector<ReferenceSection> all_sections(const Registry& registry, bool spells_out_shorthands) {
  std::vector<ReferenceSection> sections;
  Settings settings;
  for (const auto& [key, summary, options] : settings.tables()) {
    sections.push_back({"[" + key + "]", "", summary, options.summaries()});
  }
  for (const Slot& slot : slots_of(registry)) {
    const Part common(slot);
    sections.push_back({slot.title(), "", slot.summary, common.options.summaries()});
    if (slot.kind == Slot::Kind::Evaluator) continue;
    for (const std::string& type : slot.types()) {
      const CatalogEntry& entry = *slot.entry_for(type);
      const bool is_shorthand = type != entry.type;
      sections.push_back({slot.title(), type,
                          is_shorthand ? std::format("Short for `{}` with `family = \"{}\"`.",
                                                     entry.type, model_name(type)->family)
                                       : entry.summary});
      if (!is_shorthand || spells_out_shorthands) sections.back().options = keys_of(entry, slot);
    }
    if (slot.families == nullptr) continue;
    for (const tasks::Families::Entry& entry : slot.families->entries()) {
      const std::shared_ptr<tasks::Family> family = entry.make();
      sections.push_back({slot.title(), entry.model_type, entry.summary,
                          OptionSet::of(*family).summaries(), "family"});
    }
  }
  return sections;
}

std::string bare_table(const ReferenceSection& section) {
  std::string name = section.table;
  std::erase_if(name, [](char c) { return c == '[' || c == ']'; });
  return name;
}

std::string recipe_list(bool markdown) {
  std::size_t width = 0;
  for (const BundledRecipe& recipe : bundled_recipes()) width = std::max(width, recipe.name.size());
  std::string text = markdown ? "| Recipe | Summary |\n|---|---|\n" : "";
  for (const BundledRecipe& recipe : bundled_recipes()) {
    text += markdown ? std::format("| `{}` | {} |\n", recipe.name, recipe.summary())
                     : std::format("{:<{}}  {}\n", recipe.name, width, recipe.summary());
  }
  return text;
}

}  // namespace

std::vector<std::string> listable_names(const Registry& registry) {
  std::vector<std::string> names = {kRecipesTopic, "families"};
  for (const ReferenceSection& section : all_sections(registry, false)) {
    std::string name = section.type.empty() ? bare_table(section) : section.type;
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return names;
}

std::string option_reference(const Registry& registry, const std::string& only, bool markdown) {
  std::vector<ReferenceSection> shown;
  for (ReferenceSection& section : all_sections(registry, !only.empty())) {
    const bool is_family = section.type_key == "family" && (only == "family" || only == "families");
    if (only.empty() || only == section.type || only == bare_table(section) || is_family) {
      shown.push_back(std::move(section));
    }
  }
  if (shown.empty()) {
    throw InputError(std::format("no table or type is called \"{}\"{}", only,
                                 suggestion(only, listable_names(registry))));
  }
  return markdown ? reference_as_markdown(shown) : reference_as_text(shown);
}

void list_command(const Registry& registry, const std::string& only, bool markdown) {
  if (const BundledRecipe* const recipe = bundled_recipe(only)) {
    std::cout << read_file(recipe->file) << std::flush;
    log::info("That recipe is {}", recipe->file.string());
    return;
  }
  if (only != kRecipesTopic) {
    std::cout << option_reference(registry, only, markdown);
    return;
  }
  std::cout << recipe_list(markdown) << std::flush;
  log::info("Their files, whose comments say what data each needs, are in {}",
            bundled_recipes_folder().string());
}

}  // namespace tactus::detail
