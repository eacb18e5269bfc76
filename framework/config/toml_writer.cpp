// toml++ sorts keys and prints 0.1 as 0.10000000000000001; a resolved recipe should read like one
// that a person wrote.
#include <algorithm>
#include <format>

#include "config/toml.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
      out += std::format("\\u{:04X}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out + '"';
}

bool is_list_of_tables(const Value& value) {
  return value.is_list() && !value.items.empty() &&
         std::ranges::all_of(value.items, &Value::is_table);
}

void write_members(const Value& table, const std::string& prefix, std::string& out) {
  for (const Value& member : table.items) {
    if (!member.is_table() && !is_list_of_tables(member)) {
      out += std::format("{} = {}\n", member.key, to_inline_toml(member));
    }
  }
  for (const Value& member : table.items) {
    const std::string path = prefix + member.key;
    if (member.is_table()) {
      if (!std::ranges::all_of(member.items, &Value::is_table)) {
        out += std::format("\n[{}]\n", path);
      }
      write_members(member, path + ".", out);
    } else if (is_list_of_tables(member)) {
      for (const Value& item : member.items) {
        out += std::format("\n[[{}]]\n", path);
        write_members(item, path + ".", out);
      }
    }
  }
}

}  // namespace

std::string to_inline_toml(const Value& value) {
  if (const auto* flag = value.as<bool>()) return *flag ? "true" : "false";
  if (const auto* integer = value.as<std::int64_t>()) return std::to_string(*integer);
  if (const auto* text = value.as<std::string>()) return in_quotes(*text);
  if (const auto* number = value.as<double>()) {
    const std::string digits = std::format("{}", *number);
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  std::vector<std::string> parts;
  parts.reserve(value.items.size());
  for (const Value& item : value.items) {
    parts.push_back((value.is_table() ? item.key + " = " : "") + to_inline_toml(item));
  }
  return value.is_table() ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

std::string to_toml(const Value& table) {
  std::string out;
  write_members(table, "", out);
  return out.starts_with('\n') ? out.substr(1) : out;
}

}  // namespace tactus::detail
