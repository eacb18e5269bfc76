#include "rewards/scorers/written_numbers.h"

#include <cmath>

#include "core/strings.h"
#include "rewards/scorers/regex.h"

namespace tactus::detail {
namespace {

// Its groups are the sign, the numerator and any denominator. A dash after a word or a number is no
// sign, and a comma that no three digits follow ends a number.
constexpr std::string_view kNumberPattern = R"regex((?x)
  (?: (?<![\w)\]]) ([-−]) (?:\\?\p{Sc})? )?
  (?| \\[dt]?frac \{([0-9]++)\} \{([0-9]++)\}
    | ( (?: (?: [0-9]{1,3} (?:(?:,|\{,\})[0-9]{3}(?![0-9]))++ | [0-9]++ ) (?:\.[0-9]++)?
          | (?<![\w.]) \.[0-9]++ )
        (?:[eE][-+]?[0-9]{1,3}\b)? )
      (?:/([0-9]++))? )
)regex";

WrittenNumber number_of(const Regex::Match& match) {
  constexpr std::size_t kExactDigits = 15;
  const auto value_of = [](std::string_view text) { return parse_real(text).value_or(INFINITY); };
  std::string digits(match.groups[1].value_or(""));
  std::erase_if(digits, [](char c) { return c == ',' || c == '{' || c == '}'; });
  WrittenNumber number{value_of(digits) / value_of(match.groups[2].value_or("1"))};
  if (match.groups[0]) number.value = -number.value;

  const std::size_t point = std::min(digits.find('.'), digits.size());
  const std::size_t first = std::min(digits.find_first_not_of('0'), point);
  if (point - first > kExactDigits) number.long_digits = digits.substr(first, point - first);
  return number;
}

}  // namespace

std::optional<WrittenNumber> last_number_in(std::string_view text) {
  static const Regex number(kNumberPattern);
  std::optional<Regex::Match> last;
  for (std::size_t from = 0; const auto match = number.find(text, from);) {
    from = match->whole.end() - text.begin();
    last = match;
  }
  return last ? std::optional(number_of(*last)) : std::nullopt;
}

std::optional<WrittenNumber> as_number(std::string_view text) {
  static const Regex only_number(R"(\A\s*+(?:\\?\p{Sc})?)" + std::string(kNumberPattern) +
                                 R"(\s*+ [%\p{Sc}]? \.? \s*+ \z)");
  const auto match = only_number.find(text);
  return match ? std::optional(number_of(*match)) : std::nullopt;
}

}  // namespace tactus::detail
