#include "config/reference.h"

#include <format>

namespace tactus::detail {
namespace {

std::string heading(const ReferenceSection& section) {
  if (section.type.empty()) return section.table;
  return std::format("{} {} = \"{}\"", section.table, section.type_key, section.type);
}

}  // namespace

std::string reference_as_markdown(const std::vector<ReferenceSection>& sections) {
  std::string page =
      "# Option reference\n\n"
      "Generated from the declarations by `tactus list --markdown`.\n"
      "A key marked † cannot change when a run is resumed.\n";
  for (const ReferenceSection& section : sections) {
    page += std::format("\n{} `{}`\n\n{}\n", section.type.empty() ? "##" : "###", heading(section),
                        section.summary);
    if (section.options.empty()) continue;
    page += "\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
    for (const OptionSummary& option : section.options) {
      page += std::format("| `{}`{} | {} | {} | {} |\n", option.key, option.fixed ? " †" : "",
                          option.type, option.default_text, option.help);
    }
  }
  return page;
}

std::string reference_as_text(const std::vector<ReferenceSection>& sections) {
  std::string text;
  for (const ReferenceSection& section : sections) {
    text += std::format("{}\n  {}\n", heading(section), section.summary);
    for (const OptionSummary& option : section.options) {
      text += std::format("    {} ({}; {}{})\n        {}\n", option.key, option.type,
                          option.default_text == "required" ? "" : "default: ", option.default_text,
                          option.help);
    }
    text += '\n';
  }
  std::erase(text, '`');
  return text;
}

}  // namespace tactus::detail
