#pragma once

#include "tactus/config/value.h"

namespace tactus::detail {

/// Gives a `type` to each table of data that has none to inherit, if the names of all its files
/// show the same one. As plain text, the syntax of JSON or CSV would be learnt too.
void add_implied_data_types(Value& recipe);

}  // namespace tactus::detail
