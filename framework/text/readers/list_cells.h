#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "text/readers/rows.h"

// Lists that were saved as text, as pandas and `datasets` put them in a CSV cell.
namespace tactus::detail {

/// A flat list of strings or numbers as Python, NumPy or JSON writes it. Empty for any other text.
/// Where NumPy has left items out, the list has a null.
std::optional<nlohmann::json> parse_list(std::string_view text);

/// Turns a row's label into the list that it spells. The row's texts become lists too if the label
/// is one for their words, or if `expects_lists`, in which case other text is an InputError.
void read_lists(Row& row, const RowSpec& spec, bool expects_lists);

}  // namespace tactus::detail
