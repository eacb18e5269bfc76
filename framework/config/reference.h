#pragma once

#include <string>
#include <vector>

#include "tactus/config/options.h"

namespace tactus::detail {

/// A table of a recipe, or one type that the table can have.
struct ReferenceSection {
  std::string table;
  std::string type;
  std::string summary;
  std::vector<OptionSummary> options;
  /// The key that has `type` as its value.
  std::string type_key = "type";
};

/// The page docs/reference/options.md.
std::string reference_as_markdown(const std::vector<ReferenceSection>& sections);
/// The same for a terminal.
std::string reference_as_text(const std::vector<ReferenceSection>& sections);

}  // namespace tactus::detail
