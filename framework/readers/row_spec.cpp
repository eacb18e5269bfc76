#include "tactus/readers/row_spec.h"

#include "tactus/core/log.h"

namespace tactus::detail {

void RowSpec::warn(const std::string& message) const {
  if (on_warning) {
    on_warning(message);
  } else {
    log::warning("{}", message);
  }
}

template <>
std::string OptionType<Column>::name() {
  return "name or number";
}

template <>
Column OptionType<Column>::read(const Value& value) {
  const auto* const number = value.as<std::int64_t>();
  if (number != nullptr && *number >= 0) return Column(*number);
  if (const auto* const text = value.as<std::string>(); text != nullptr && !text->empty()) {
    return *text;
  }
  fail_expecting("a name, or a number from 0", value);
}

template <>
std::optional<Value> OptionType<Column>::write(const Column& field) {
  return field.number ? Value{*field.number} : Value{field.name};
}

}  // namespace tactus::detail
