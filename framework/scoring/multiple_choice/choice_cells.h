#pragma once

#include <span>
#include <string>
#include <vector>

#include "tactus/readers/row.h"

namespace tactus::detail {

struct Choices {
  std::vector<std::string> texts;
  /// What the row calls each, as ARC's do, or none.
  std::vector<std::string> keys;
};

/// From one cell for each choice, or from one that has a list of texts, a list of {text, label} or
/// {text: [...], label: [...]}. A table's cell may spell those as JSON or as Python prints them.
/// Anything else, or fewer than two choices, fails the row.
Choices choices_in(std::span<const nlohmann::json> cells, const Row& row);

/// A string, or a number as it is written. Anything else fails the row, where it is `what`.
std::string text_in(const nlohmann::json& value, std::string_view what, const Row& row);

}  // namespace tactus::detail
