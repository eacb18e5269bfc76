#pragma once

#include <string_view>

#include "text/templates/syntax.h"

namespace tactus::detail::jinja {

/// Parses a template whose lines are normalised. Filters, tests and methods are looked up only
/// when they are reached, so an unknown one does no harm in a branch that is never taken.
Program parse(std::string_view source);

}  // namespace tactus::detail::jinja
