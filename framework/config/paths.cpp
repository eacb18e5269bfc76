#include "config/paths.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <format>
#include <optional>

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

constexpr auto kNowhere = std::string_view::npos;

std::string variable(std::string_view name, std::optional<std::string_view> fallback = {}) {
  const char* const value = std::getenv(std::string(name).c_str());
  if (value != nullptr && *value != '\0') return value;
  if (fallback) return std::string(*fallback);
  throw InputError(std::format("the environment variable {} is not set", name));
}

// Consumes what follows a dollar sign and returns its replacement.
std::string take_reference(std::string_view& rest) {
  if (rest.starts_with('{')) {
    const std::size_t close = rest.find('}');
    if (close == kNowhere) throw InputError(R"("${" has no closing "}")");
    const std::string_view inside = rest.substr(1, close - 1);
    rest.remove_prefix(close + 1);
    const std::size_t dash = inside.find(":-");
    if (dash == kNowhere) return variable(inside);
    return variable(inside.substr(0, dash), inside.substr(dash + 2));
  }
  const auto* const end = std::ranges::find_if_not(
      rest, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  const std::string_view name(rest.begin(), end);
  rest.remove_prefix(name.empty() && rest.starts_with('$') ? 1 : name.size());
  return name.empty() ? "$" : variable(name);
}

}  // namespace

std::filesystem::path expand_path(std::string_view text) {
  std::string path;
  if (text == "~" || text.starts_with("~/")) {
    path = variable("HOME");
    text.remove_prefix(1);
  }
  for (std::size_t dollar = text.find('$'); dollar != kNowhere; dollar = text.find('$')) {
    path += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    path += take_reference(text);
  }
  return path.append(text);
}

std::string escape_path(const std::filesystem::path& path) {
  std::string text;
  for (const char c : path.native()) text.append(c == '$' ? 2 : 1, c);
  return text;
}

}  // namespace tactus::detail
