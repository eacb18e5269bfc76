#include <format>

#include "cli/commands.h"
#include "config/reference.h"
#include "core/strings.h"
#include "recipe/recipe.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/family.h"

namespace tactus::detail {
namespace {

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

}  // namespace

std::string option_reference(const Registry& registry, const std::string& only, bool markdown) {
  std::vector<ReferenceSection> shown;
  std::vector<std::string> names;
  for (ReferenceSection& section : all_sections(registry, !only.empty())) {
    names.push_back(section.type.empty() ? bare_table(section) : section.type);
    const bool is_family = section.type_key == "family" && (only == "family" || only == "families");
    if (only.empty() || only == section.type || only == bare_table(section) || is_family) {
      shown.push_back(std::move(section));
    }
  }
  if (shown.empty()) {
    throw InputError(
        std::format("no table or type is called \"{}\"{}", only, suggestion(only, names)));
  }
  return markdown ? reference_as_markdown(shown) : reference_as_text(shown);
}

}  // namespace tactus::detail
