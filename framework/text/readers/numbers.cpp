#include "text/readers/numbers.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/strings.h"
#include "text/unicode.h"

namespace tactus::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Groups have three digits, or in India two before the last.
bool is_grouped(std::string_view digits, char mark) {
  if (digits.starts_with('-')) digits.remove_prefix(1);
  const std::vector<std::string> groups = split(digits, mark);
  const auto fits = [&](const std::string& group) {
    const std::size_t fewest = &group == &groups.front() ? 1 : 2;
    return group.size() >= fewest && group.size() <= 3 && std::ranges::all_of(group, is_digit);
  };
  return groups.size() > 1 && groups.back().size() == 3 && !digits.starts_with('0') &&
         std::ranges::all_of(groups, fits);
}

std::string in_ascii(std::string_view text) {
  std::string number = plain_spelling(text);
  // NFKC would turn 10² into 102.
  if (text.find_first_of("0123456789") != std::string_view::npos &&
      std::ranges::count_if(text, is_digit) != std::ranges::count_if(number, is_digit)) {
    return {};
  }
  if (number.starts_with('+')) number.erase(0, 1);
  constexpr std::string_view kApostrophe = "’";
  for (std::size_t at = 0; (at = number.find(kApostrophe, at)) != std::string::npos;) {
    number.replace(at, kApostrophe.size(), "'");
  }
  return number;
}

}  // namespace

std::optional<double> read_number(std::string_view text) {
  if (const std::optional<double> plain = parse_real(text)) return plain;
  std::string number = in_ascii(text);
  const std::size_t last = number.find_last_of(".,");
  const bool has_decimals = last != std::string::npos && number.find(number[last]) == last;
  const std::string whole = number.substr(0, has_decimals ? last : number.size());
  if (const std::size_t mark = whole.find_first_of("., '"); mark != std::string::npos) {
    if (!is_grouped(whole, whole[mark])) return {};
    if (number.find(whole[mark], whole.size()) != std::string::npos) return {};
    std::erase(number, whole[mark]);
  }
  std::ranges::replace(number, ',', '.');
  return parse_real(number);
}

bool may_group_thousands(std::string_view text, char mark) {
  return std::ranges::count(text, mark) == 1 && is_grouped(in_ascii(text), mark);
}

}  // namespace tactus::detail
