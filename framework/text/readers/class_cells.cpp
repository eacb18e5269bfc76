#include "text/readers/class_cells.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/readers/list_cells.h"

namespace tactus::detail {
namespace {

constexpr std::string_view kOpeningBrackets = "([{";
constexpr std::string_view kClosingBrackets = ")]}";

int depth_change(char character) {
  if (kOpeningBrackets.find(character) != std::string_view::npos) return 1;
  return kClosingBrackets.find(character) != std::string_view::npos ? -1 : 0;
}

// Not so for "(a) theft (minor)", whose first bracket closes early.
std::optional<std::string_view> inside_brackets(std::string_view text) {
  for (const std::string_view call : {"frozenset(", "set(", "tuple(", "list(", "array(", "c("}) {
    if (text.starts_with(call)) text.remove_prefix(call.size() - 1);
  }
  if (text.size() < 2 || depth_change(text.front()) != 1 ||
      kOpeningBrackets.find(text.front()) != kClosingBrackets.find(text.back())) {
    return {};
  }
  const std::string_view inside = trim(text.substr(1, text.size() - 2));
  int depth = 0;
  for (const char character : inside) {
    depth += depth_change(character);
    if (depth < 0) return {};
  }
  return inside;
}

bool is_quote_mark(char character) { return character == '\'' || character == '"'; }

std::string without_quotes(std::string_view item) {
  const bool is_quoted =
      item.size() > 1 && is_quote_mark(item[0]) && item.find(item[0], 1) == item.size() - 1;
  return std::string(is_quoted ? item.substr(1, item.size() - 2) : item);
}

bool are_all_numbers(const std::vector<std::string>& items) {
  return std::ranges::all_of(items, [](const std::string& item) {
    return parse_real(item) || matches_any({"true", "false"}, to_lower(item));
  });
}

// As in "organs (heart, lung)".
bool has_comma_in_brackets(std::string_view text) {
  int depth = 0;
  return std::ranges::any_of(text, [&](char character) {
    depth += depth_change(character);
    return character == ',' && depth > 0;
  });
}

}  // namespace

std::vector<std::string> classes_in_cell(std::string_view cell, std::optional<char> separator) {
  std::string_view text = trim(cell);
  bool is_collection = false;
  // The second pair is that of frozenset({…}).
  for (int pairs = 0; pairs < 2; ++pairs) {
    const std::optional<std::string_view> inside = inside_brackets(text);
    is_collection |= inside.has_value();
    text = inside.value_or(text);
  }
  if (const auto list = parse_list(std::format("[{}]", text));
      list && std::ranges::all_of(*list, &nlohmann::json::is_string)) {
    return list->get<std::vector<std::string>>();
  }
  if (!separator) {
    if (const auto words = split_at_spaces(text); are_all_numbers(words)) return words;
    if (text.find_first_of(";|\t\n") != std::string_view::npos || has_comma_in_brackets(text)) {
      throw InputError(
          std::format("set label_separator to what separates the classes in {}", excerpt(cell)));
    }
  }

  std::vector<std::string> classes;
  for (const std::string& part : split(text, separator.value_or(','))) {
    if (trim(part).empty()) continue;
    const std::string& name = classes.emplace_back(without_quotes(trim(part)));
    const bool is_entry = trim(cell).starts_with('{') && name.find(':') != std::string::npos;
    if (is_collection && (name.empty() || is_quote_mark(name[0]) || is_entry)) {
      throw InputError(std::format("{} is no list, tuple or set of classes", excerpt(cell)));
    }
  }
  return classes;
}

}  // namespace tactus::detail
