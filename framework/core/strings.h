#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

std::string_view trim(std::string_view text);
/// Lowers ASCII letters only.
std::string to_lower(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
/// The first few names, then how many more there are.
std::string brief_list(const std::vector<std::string>& names);
/// 1234567 as "1,234,567".
std::string with_commas(std::int64_t number);

/// Whether `name` matches a shell pattern (`*`, `?`, `[a-z]`), where `*` also crosses dots.
bool matches(const std::string& pattern, const std::string& name);
bool matches_any(const std::vector<std::string>& patterns, const std::string& name);

/// The end of a message about an unknown name: `; did you mean "x"?` when a valid name is close,
/// and otherwise the list of valid names.
std::string suggestion(std::string_view name, const std::vector<std::string>& valid);

}  // namespace tactus::detail
