#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/templates/arena.h"

namespace tactus::detail::jinja {

/// Python's `str`. What is undefined prints as nothing.
std::string_view to_text(Arena& arena, const Value& value);
/// The same with HTML's special characters escaped, unless the value is marked as safe.
std::string_view to_html(Arena& arena, const Value& value);

/// The options of Python's `json.dumps`.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<std::string_view> indent;
  std::string_view item_separator = ", ";
  std::string_view key_separator = ": ";
};

std::string_view to_json(Arena& arena, const Value& value, const JsonStyle& style);

}  // namespace tactus::detail::jinja
