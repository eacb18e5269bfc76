#include <format>

#include "tactus/app/commands.h"
#include "tactus/app/recipe.h"
#include "tactus/config/reference.h"
#include "tactus/core/errors.h"
#include "tactus/core/strings.h"

namespace tactus::detail {
namespace {

std::vector<ReferenceSection> all_sections(const Registry& registry) {
  std::vector<ReferenceSection> sections;
  Settings settings;
  for (const auto& [key, summary, options] : settings.tables()) {
    sections.push_back({"[" + key + "]", "", summary, options.summaries()});
  }
  for (const Slot& slot : slots_of(registry)) {
    sections.push_back({slot.title(), "", slot.summary, Part(slot).options.summaries()});
    if (slot.kind == Slot::Kind::Evaluator) continue;
    for (const CatalogEntry& entry : slot.catalog.entries()) {
      OptionSet options;
      const Blueprint blueprint = entry.blueprint();
      blueprint.declare(options);
      sections.push_back({slot.title(), entry.type, entry.summary, options.summaries()});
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
  for (ReferenceSection& section : all_sections(registry)) {
    names.push_back(section.type.empty() ? bare_table(section) : section.type);
    if (only.empty() || only == section.type || only == bare_table(section)) {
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
