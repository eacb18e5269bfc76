#pragma once

#include "tactus/readers/row_spec.h"
#include "text/readers/streams.h"

namespace tactus::detail {

/// For a stream whose name shows no type: a table or JSON if its first lines have the columns that
/// the spec names, and otherwise text. Text that still looks like a table gets a warning.
FileFormat format_shown_by(Stream& stream, const RowSpec& spec);

/// Those of the names that a table's header has, which is the opening row with the most of them.
/// `with_others` adds the rest of that row.
std::vector<std::string> columns_shown_by(Stream& stream, const std::vector<std::string>& names,
                                          bool with_others = false);

}  // namespace tactus::detail
