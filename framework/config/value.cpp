#include "tactus/config/value.h"

#include <algorithm>
#include <format>
#include <utility>

#include "config/toml.h"

namespace tactus::detail {

std::string Location::to_string() const {
  return line == 0 ? source : std::format("{}:{}:{}", source, line, column);
}

const Value* Value::find(std::string_view path) const {
  if (!is_table()) return nullptr;
  const std::size_t dot = path.find('.');
  const auto member = std::ranges::find(items, path.substr(0, dot), &Value::key);
  if (member == items.end()) return nullptr;
  return dot == std::string_view::npos ? &*member : member->find(path.substr(dot + 1));
}

Value* Value::find(std::string_view path) {
  return const_cast<Value*>(std::as_const(*this).find(path));
}

std::string Value::text_at(std::string_view path, std::string fallback) const {
  const Value* const member = find(path);
  const auto* const text = member != nullptr ? member->as<std::string>() : nullptr;
  if (text != nullptr) return *text;
  return fallback;
}

Value& Value::set(std::string_view member_key, Value member) {
  member.key = member_key;
  const auto existing = std::ranges::find(items, member_key, &Value::key);
  if (existing == items.end()) return items.emplace_back(std::move(member));
  return *existing = std::move(member);
}

void Value::erase(std::string_view member_key) {
  std::erase_if(items, [&](const Value& member) { return member.key == member_key; });
}

std::string Value::describe() const {
  if (is_table()) return "a table";
  if (is_list()) return "a list";
  return (as<std::string>() != nullptr ? "the string " : "") + to_inline_toml(*this);
}

}  // namespace tactus::detail
