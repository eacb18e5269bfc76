#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers as people and models write them: "-$1,234.50", ".5", "1e3", "3/4" or "\frac{3}{4}".
namespace tactus::detail {

struct WrittenNumber {
  double value = 0;
  /// The digits of an integer that is too long for `value` to tell from its neighbours.
  std::string long_digits;

  bool operator==(const WrittenNumber&) const = default;
};

std::optional<WrittenNumber> last_number_in(std::string_view text);
/// Empty unless the text is one number, but for a currency, a % and a full stop.
std::optional<WrittenNumber> as_number(std::string_view text);

}  // namespace tactus::detail
