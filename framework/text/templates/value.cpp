#include "text/templates/value.h"

#include <array>
#include <bit>

#include "text/templates/failure.h"

namespace tactus::detail::jinja {

Value Value::real(double number) {
  return {Kind::Real, nullptr, 0, std::bit_cast<std::int64_t>(number)};
}

bool Value::is_true() const {
  if (is(Kind::Undefined) || is(Kind::None)) return false;
  if (is_number()) return as_real() != 0;
  if (is(Kind::String) || is_array() || is(Kind::Dict)) return size_ != 0;
  return true;
}

std::int64_t Value::as_integer() const {
  if (!is_whole()) reject("an integer");
  return number_;
}

double Value::as_real() const {
  if (!is_number()) reject("a number");
  return is_whole() ? static_cast<double>(number_) : std::bit_cast<double>(number_);
}

std::string_view Value::as_string() const {
  if (!is(Kind::String)) reject("a string");
  return text();
}

Value::Items Value::items() const {
  if (is(Kind::Namespace)) return fields();
  if (!is_array() && !is(Kind::Generator) && !is(Kind::Dict) && !is(Kind::Loop)) reject("a list");
  return {static_cast<const Value*>(data_), size_};
}

std::vector<Value>& Value::fields() const {
  if (!is(Kind::Namespace)) reject("a namespace");
  return *static_cast<std::vector<Value>*>(const_cast<void*>(data_));
}

std::int64_t Value::loop_index() const {
  if (!is(Kind::Loop)) reject("a loop");
  return number_;
}

const Statement& Value::definition() const {
  if (!is(Kind::Macro)) reject("a macro");
  return *static_cast<const Statement*>(data_);
}

std::string_view Value::function_name() const {
  if (!is(Kind::Function)) reject("a function");
  return text();
}

std::string Value::description() const {
  static constexpr std::array kNames = {
      "an undefined value", "none",   "a boolean", "an integer",  "a float",
      "a string",           "a list", "a tuple",   "a generator", "a dict",
      "a namespace",        "a loop", "a macro",   "a function"};
  if (is(Kind::Undefined) && size_ != 0) return "the undefined " + in_quotes(text());
  return kNames.at(static_cast<std::size_t>(kind_));
}

void Value::reject(std::string_view wanted) const {
  throw Failure("expected " + std::string(wanted) + ", but got " + description());
}

}  // namespace tactus::detail::jinja
