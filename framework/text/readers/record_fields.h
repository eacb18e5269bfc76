#pragma once

#include "core/strings.h"
#include "text/readers/rows.h"

namespace tactus::detail {

/// Marks a question that its context does not answer.
inline constexpr const char* kImpossibleKey = "is_impossible";

/// The value at a path such as "a.b", or null. A key may itself hold dots, and a number picks from
/// a list.
template <class Json>
const Json* find_field(const Json& value, const std::string& path) {
  const auto step = [&](const std::string& key) -> const Json* {
    if (value.contains(key)) return &value[key];
    const std::int64_t index = parse_integer(key).value_or(-1);
    return value.is_array() && index >= 0 && index < std::ssize(value) ? &value[index] : nullptr;
  };
  if (const Json* const whole = step(path)) return whole;
  const std::size_t dot = path.find('.');
  const Json* const first = dot != std::string::npos ? step(path.substr(0, dot)) : nullptr;
  return first != nullptr ? find_field(*first, path.substr(dot + 1)) : nullptr;
}

/// Gives a row the fields of a record that the spec names. One that is missing is an InputError.
void take_fields(const nlohmann::json& record, const RowSpec& spec, Row& row);

}  // namespace tactus::detail
