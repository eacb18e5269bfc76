#pragma once

#include <compare>
#include <string_view>

#include "text/templates/arena.h"

namespace tactus::detail::jinja {

/// Arithmetic, `~`, a comparison or `in`. The symbol "sign" multiplies numbers only.
Value apply_operator(Arena& arena, std::string_view symbol, const Value& left, const Value& right);
bool are_equal(Arena& arena, const Value& left, const Value& right, int depth = 0);
std::partial_ordering order_of(Arena& arena, const Value& left, const Value& right, int depth = 0);

}  // namespace tactus::detail::jinja
