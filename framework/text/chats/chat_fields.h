#pragma once

#include <format>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "text/chats/ordered_parser.h"

// Looking into the JSON of a chat.
namespace tactus::detail {

/// Null if there is none. Tables that were saved as JSON also have null for what a row lacks.
inline const nlohmann::ordered_json& chat_field(const nlohmann::ordered_json& object,
                                                std::string_view key) {
  static const nlohmann::ordered_json absent;
  return object.contains(key) ? object.at(key) : absent;
}

/// Null, or an empty string, list or object.
inline bool says_nothing(const nlohmann::ordered_json& value) {
  return value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty();
}

/// The first of the keys whose value is not null, or else the first of all.
inline const char* key_among(const nlohmann::ordered_json& object,
                             std::span<const char* const> keys) {
  for (const char* const key : keys) {
    if (!chat_field(object, key).is_null()) return key;
  }
  return keys.front();
}

inline bool has_any_of(const nlohmann::ordered_json& record, std::span<const char* const> keys) {
  return !chat_field(record, key_among(record, keys)).is_null();
}

/// For messages, as in "it is a list".
inline std::string kind_of(const nlohmann::ordered_json& value) {
  if (value.is_null()) return "missing or null";
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return std::format("a {}", value.type_name());
}

/// A tool or a call in OpenAI's form, from one that has its name at the top.
inline nlohmann::ordered_json as_function(const nlohmann::ordered_json& bare) {
  nlohmann::ordered_json wrapped = {{"type", "function"}, {"function", bare}};
  if (bare.contains("id")) wrapped["id"] = bare["id"];
  return wrapped;
}

/// The object with the name, in either of those forms.
inline nlohmann::ordered_json& function_in(nlohmann::ordered_json& entry) {
  return entry.contains("function") ? entry["function"] : entry;
}

/// What a string holds if it begins as a JSON list or object does, and otherwise the value itself.
inline nlohmann::ordered_json unquoted(const nlohmann::ordered_json& value, OrderedParser& parser,
                                       const std::string& name) {
  if (!value.is_string()) return value;
  const auto& text = value.get_ref<const std::string&>();
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos || text == "null") return nullptr;
  return text[first] == '[' || text[first] == '{' ? parser.parse(text, name) : value;
}

}  // namespace tactus::detail
