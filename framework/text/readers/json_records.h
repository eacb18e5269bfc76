#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "text/readers/streams.h"

namespace tactus::detail {

using RecordVisitor = std::function<void(std::string_view text, std::int64_t line)>;

/// Visits the text of each record, with the line on which it begins. The stream has a record on
/// each line, or holds one list of objects in any layout. Only one record is in memory at a time.
void for_each_record(Stream stream, const RecordVisitor& visit);

}  // namespace tactus::detail
