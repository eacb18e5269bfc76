#pragma once

#include "tactus/readers/row_spec.h"
#include "tactus/readers/streams.h"

namespace tactus::detail {

/// For a stream whose name shows no type: a table or JSON if its first lines have the columns that
/// the spec names, and otherwise text. Text that still looks like a table gets a warning.
FileFormat format_shown_by(Stream& stream, const RowSpec& spec);

}  // namespace tactus::detail
