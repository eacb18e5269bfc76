#pragma once

#include <optional>
#include <string_view>

// Numbers as spreadsheets write them in any country.
namespace tactus::detail {

/// Reads 1,234.5, 1.234,5, 1 234,5 and 1'234.5 alike, with any minus sign. A single point or comma
/// is taken for the decimal mark. Empty if the text is no number.
std::optional<double> read_number(std::string_view text);

/// Whether the only mark in a number could also group its thousands, as the comma of 12,500 could.
bool may_group_thousands(std::string_view text, char mark);

}  // namespace tactus::detail
