#include "tactus/config/option_types.h"

#include <charconv>
#include <cmath>
#include <format>
#include <limits>

#include "config/paths.h"
#include "config/toml.h"
#include "core/bucket_address.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

namespace fs = std::filesystem;

void fail_expecting(std::string_view expected, const Value& value) {
  throw InputError(std::format("expected {}, got {}", expected, value.describe()));
}

template <>
std::string OptionType<bool>::name() {
  return "boolean";
}
template <>
bool OptionType<bool>::read(const Value& value) {
  if (const auto* flag = value.as<bool>()) return *flag;
  fail_expecting("true or false", value);
}
template <>
std::optional<Value> OptionType<bool>::write(const bool& field) {
  return Value{field};
}

template <>
std::string OptionType<std::int64_t>::name() {
  return "integer";
}
template <>
std::int64_t OptionType<std::int64_t>::read(const Value& value) {
  if (const auto* integer = value.as<std::int64_t>()) return *integer;
  // TOML reads 1e4 as a float.
  const auto* number = value.as<double>();
  if (number != nullptr && std::trunc(*number) == *number && std::abs(*number) < 0x1p53) {
    return static_cast<std::int64_t>(*number);
  }
  fail_expecting("an integer", value);
}
template <>
std::optional<Value> OptionType<std::int64_t>::write(const std::int64_t& field) {
  return Value{field};
}

std::int64_t read_integer_between(const Value& value, std::int64_t least, std::uint64_t most) {
  const std::int64_t integer = OptionType<std::int64_t>::read(value);
  if (integer >= least && std::cmp_less_equal(integer, most)) return integer;
  fail_expecting(std::format("an integer from {} to {}", least, most), value);
}

template <>
std::string OptionType<double>::name() {
  return "number";
}
template <>
double OptionType<double>::read(const Value& value) {
  if (const auto* integer = value.as<std::int64_t>()) return static_cast<double>(*integer);
  if (const auto* number = value.as<double>()) return *number;
  fail_expecting("a number", value);
}
template <>
std::optional<Value> OptionType<double>::write(const double& field) {
  return Value{field};
}

template <>
std::string OptionType<float>::name() {
  return OptionType<double>::name();
}
template <>
float OptionType<float>::read(const Value& value) {
  const double number = OptionType<double>::read(value);
  const auto rounded = static_cast<float>(number);
  if (std::isinf(rounded) == std::isinf(number) && (rounded == 0) == (number == 0)) return rounded;
  using Limits = std::numeric_limits<float>;
  fail_expecting(std::format("0 or a number of a size from {:.2g} to {:.2g}", Limits::denorm_min(),
                             Limits::max()),
                 value);
}
// By its shortest digits, so that 0.1F is written as 0.1 and is within a limit of 0.1.
template <>
std::optional<Value> OptionType<float>::write(const float& field) {
  const std::string digits = std::format("{}", field);
  double number = 0;
  std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), number);
  return Value{static_cast<float>(number) == field ? number : static_cast<double>(field)};
}

template <>
std::string OptionType<std::string>::name() {
  return "string";
}
template <>
std::string OptionType<std::string>::read(const Value& value) {
  if (const auto* text = value.as<std::string>()) return *text;
  if (!value.typed.empty()) return value.typed;
  fail_expecting("a string", value);
}
template <>
std::optional<Value> OptionType<std::string>::write(const std::string& field) {
  return Value{field};
}

template <>
std::string OptionType<fs::path>::name() {
  return "path";
}
template <>
fs::path OptionType<fs::path>::read(const Value& value) {
  const std::string text = OptionType<std::string>::read(value);
  if (text.empty()) fail_expecting("a path", value);
  const fs::path path = expand_path(text);
  if (is_bucket_address(path)) return BucketAddress::parse(path).to_string();
  return value.where.folder / path;
}
template <>
std::optional<Value> OptionType<fs::path>::write(const fs::path& field) {
  if (field.empty()) return std::nullopt;
  if (is_bucket_address(field)) return Value{escape_path(BucketAddress::parse(field).to_string())};
  // Absolute, since the resolved recipe is stored in another folder than the original.
  std::error_code unreadable;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(field), unreadable);
  return Value{escape_path(unreadable ? fs::absolute(field) : canonical)};
}

template <>
std::string OptionType<Time>::name() {
  return "time";
}
template <>
Time OptionType<Time>::read(const Value& value) {
  if (const auto* text = value.as<std::string>()) return Time::parse(*text);
  const auto* number = value.as<double>();
  if (number == nullptr && value.as<std::int64_t>() == nullptr) {
    fail_expecting("a time such as \"200ba\"", value);
  }
  const std::string digits = to_inline_toml(value);
  throw InputError(std::format("a time needs its unit; did you mean \"{}{}\"?", digits,
                               number != nullptr && *number <= 1 ? "dur" : "ba"));
}
template <>
std::optional<Value> OptionType<Time>::write(const Time& field) {
  return Value{field.to_string()};
}

}  // namespace tactus::detail
