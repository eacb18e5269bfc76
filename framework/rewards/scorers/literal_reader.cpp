#include "rewards/scorers/literal_reader.h"

#include <algorithm>
#include <cctype>

#include "core/json_limits.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

std::optional<nlohmann::json> parsed_json(std::string_view text) {
  auto value = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) return {};
  return std::make_optional(std::move(value));
}

// Up to the bracket that closes its first one, or 0.
std::size_t bracketed_size(std::string_view text) {
  std::size_t depth = 0;
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size() && depth <= kDeepestJson; ++i) {
    const char c = text[i];
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) {
      if (c == '\\') ++i;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return i + 1;
    }
  }
  return 0;
}

}  // namespace

bool LiteralReader::take(std::string_view token) {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  if (!rest_.starts_with(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

std::optional<std::string_view> LiteralReader::until(std::string_view token) {
  const std::size_t at = rest_.find(token);
  if (at == std::string_view::npos) return {};
  const std::string_view before = rest_.substr(0, at);
  rest_.remove_prefix(at + token.size());
  return before;
}

std::string LiteralReader::name() {
  take("");
  const auto is_of_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '+';
  };
  std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_of_name));
  rest_.remove_prefix(word.size());
  return word;
}

std::optional<nlohmann::json> LiteralReader::json() {
  take("");
  if (!rest_.starts_with('{') && !rest_.starts_with('[')) return {};
  const std::string_view text = rest_.substr(0, bracketed_size(rest_));
  rest_.remove_prefix(text.size());
  return parsed_json(text);
}

template <class Read>
bool LiteralReader::items(std::string_view closing, const Read& read) {
  while (!take(closing)) {
    if (!read()) return false;
    if (!take(",")) return take(closing);
  }
  return true;
}

// It is spelt again as JSON, whose parser knows the escapes.
std::optional<nlohmann::json> LiteralReader::quoted() {
  std::string text = "\"";
  for (std::size_t i = 1; i < rest_.size(); ++i) {
    const char c = rest_[i];
    if (c == rest_.front()) {
      rest_.remove_prefix(i + 1);
      return parsed_json(text + '"');
    }
    if (c == '\\' && i + 1 < rest_.size()) {
      if (rest_[++i] != '\'') text += '\\';
      text += rest_[i];
    } else if (c == '"' || c == '\n') {
      text += c == '"' ? "\\\"" : "\\n";
    } else {
      text += c;
    }
  }
  return {};
}

std::optional<nlohmann::json> LiteralReader::bare_word() {
  const std::string word = name();
  return parsed_json(word == "None" ? "null" : to_lower(word));
}

std::optional<nlohmann::json> LiteralReader::literal(std::size_t depth) {
  if (depth > kDeepestJson) return {};
  nlohmann::json whole;
  const auto add_element = [&] {
    auto element = literal(depth + 1);
    if (element) whole.push_back(std::move(*element));
    return element.has_value();
  };
  const auto add_member = [&] {
    const auto key = literal(depth + 1);
    if (!key || !key->is_string() || !take(":")) return false;
    auto value = literal(depth + 1);
    if (value) whole[key->get<std::string>()] = std::move(*value);
    return value.has_value();
  };
  if (const bool is_list = take("["); is_list || take("(")) {
    whole = nlohmann::json::array();
    if (!items(is_list ? "]" : ")", add_element)) return {};
  } else if (take("{")) {
    whole = nlohmann::json::object();
    if (!items("}", add_member)) return {};
  } else {
    return rest_.starts_with('"') || rest_.starts_with('\'') ? quoted() : bare_word();
  }
  return std::make_optional(std::move(whole));
}

std::optional<nlohmann::json> LiteralReader::keyword_arguments() {
  nlohmann::json arguments = nlohmann::json::object();
  const auto add_argument = [&] {
    const std::string key = name();
    if (key.empty() || !take("=")) return false;
    auto value = literal();
    if (value) arguments[key] = std::move(*value);
    return value.has_value();
  };
  if (!items(")", add_argument)) return {};
  return std::make_optional(std::move(arguments));
}

}  // namespace tactus::detail
