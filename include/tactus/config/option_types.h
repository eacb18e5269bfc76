#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tactus/config/value.h"
#include "tactus/core/time.h"

namespace tactus::detail {

/// How a field of type T is spelt in a recipe. read() throws InputError; write() gives nothing for
/// a field that is not set.
template <class T>
struct OptionType {
  static std::string name();
  static T read(const Value& value);
  static std::optional<Value> write(const T& field);
};

/// Throws "expected EXPECTED, got VALUE".
[[noreturn]] void fail_expecting(std::string_view expected, const Value& value);

template <class T>
struct OptionType<std::optional<T>> {
  static std::string name() { return OptionType<T>::name(); }
  static std::optional<T> read(const Value& value) { return OptionType<T>::read(value); }
  static std::optional<Value> write(const std::optional<T>& field) {
    return field ? OptionType<T>::write(*field) : std::nullopt;
  }
};

template <class T>
struct OptionType<std::vector<T>> {
  static std::string name() { return "list of " + OptionType<T>::name() + "s"; }

  /// A single value stands for a list of one.
  static std::vector<T> read(const Value& value) {
    if (!value.is_list()) return {OptionType<T>::read(value)};
    std::vector<T> field;
    field.reserve(value.items.size());
    for (Value item : value.items) {
      item.where.folder = value.where.folder;
      field.push_back(OptionType<T>::read(item));
    }
    return field;
  }

  static std::optional<Value> write(const std::vector<T>& field) {
    Value list{.content = Value::List{}};
    for (const T& item : field) {
      if (auto written = OptionType<T>::write(item)) list.items.push_back(std::move(*written));
    }
    return list;
  }
};

/// Announces that a source file defines the three functions for a type.
#define TACTUS_DECLARE_OPTION_TYPE(T) /* NOLINTBEGIN(bugprone-macro-parentheses) */ \
  template <>                                                                       \
  std::string OptionType<T>::name();                                                \
  template <>                                                                       \
  T OptionType<T>::read(const Value& value);                                        \
  template <>                                                                       \
  std::optional<Value> OptionType<T>::write(                                        \
      const T& field) /* NOLINTEND(bugprone-macro-parentheses) */

TACTUS_DECLARE_OPTION_TYPE(bool);
TACTUS_DECLARE_OPTION_TYPE(std::int64_t);
TACTUS_DECLARE_OPTION_TYPE(float);
TACTUS_DECLARE_OPTION_TYPE(double);
TACTUS_DECLARE_OPTION_TYPE(std::string);
TACTUS_DECLARE_OPTION_TYPE(std::filesystem::path);
TACTUS_DECLARE_OPTION_TYPE(Time);

std::int64_t read_integer_between(const Value& value, std::int64_t least, std::uint64_t most);

/// The other integers go through TOML's, which has 64 bits and a sign.
template <std::integral T>
  requires(!std::same_as<T, bool> && !std::same_as<T, std::int64_t>)
struct OptionType<T> {
  static std::string name() { return OptionType<std::int64_t>::name(); }

  static T read(const Value& value) {
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(read_integer_between(value, Limits::min(), Limits::max()));
  }

  /// What no recipe can spell, such as a default of SIZE_MAX, counts as not set.
  static std::optional<Value> write(const T& field) {
    if (!std::in_range<std::int64_t>(field)) return std::nullopt;
    return Value{static_cast<std::int64_t>(field)};
  }
};

}  // namespace tactus::detail
