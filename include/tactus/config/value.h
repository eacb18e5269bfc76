#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tactus::detail {

/// Where a value was written: a place in a file, or a flag.
struct Location {
  std::string source;
  int line = 0;
  int column = 0;
  /// What a relative path written there is relative to.
  std::filesystem::path folder;

  std::string to_string() const;
};

/// A TOML value that keeps its location through `extends` and `--set`.
struct Value {
  struct List {};
  struct Table {};

  std::variant<Table, List, bool, std::int64_t, double, std::string> content;
  /// The items of a list, or the members of a table in the order written.
  std::vector<Value> items;
  /// Its key, if it is a member of a table.
  std::string key;
  Location where;
  /// What was typed after `--set key=`, where `2024` may be meant as a string.
  std::string typed;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&content);
  }
  bool is_table() const { return as<Table>() != nullptr; }
  bool is_list() const { return as<List>() != nullptr; }

  /// A member, or a deeper one by a dotted path; null if there is none.
  const Value* find(std::string_view path) const;
  Value* find(std::string_view path);
  /// The string at `path`, or `fallback` if there is none.
  std::string text_at(std::string_view path, std::string fallback = {}) const;
  /// Adds or replaces a member.
  Value& set(std::string_view member_key, Value member);
  void erase(std::string_view member_key);

  /// For messages: `the string "abc"`, `a table`.
  std::string describe() const;
};

}  // namespace tactus::detail
