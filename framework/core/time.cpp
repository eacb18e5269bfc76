#include "tactus/core/time.h"

#include <algorithm>
#include <array>
#include <format>
#include <limits>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus {
namespace {

__extension__ using Wide = __int128;

constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();
constexpr int kFractionDigits = 18;
constexpr int kNanosecondDigits = 9;
constexpr std::int64_t kSecond = 1'000'000'000;

// In the order of TimeUnit.
constexpr std::array<std::string_view, 6> kSuffixes = {"iter", "ep", "ba", "sp", "tok", "dur"};

struct WallUnit {
  std::string_view suffix;
  std::int64_t seconds;
};
constexpr std::array<WallUnit, 6> kWallUnits = {
    {{"d", 86400}, {"h", 3600}, {"m", 60}, {"min", 60}, {"s", 1}, {"sec", 1}}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// digits × 10^exponent. Kept as text because a double would make 0.07 × 100 exceed 7.
struct Decimal {
  std::string digits;
  int exponent = 0;
};

class TimeParser {
 public:
  explicit TimeParser(std::string_view text)
      : original_(text), lowered_(detail::to_lower(detail::trim(text))), rest_(lowered_) {}

  Time parse() {
    if (rest_.starts_with('-')) fail("it is negative");
    const Decimal number = read_number();
    const std::string_view suffix = read_suffix();
    if (suffix.empty() && rest_.empty()) {
      fail(std::format("it needs a unit, as in \"{}{}\"", lowered_,
                       number.exponent < 0 ? "dur" : "ba"));
    }
    if (original_.ends_with('M') && suffix == "m") {
      fail("write m for minutes, or e6 and a unit for millions");
    }
    const auto* const found = std::ranges::find(kSuffixes, suffix);
    if (found == kSuffixes.end()) return read_wall_time(number, suffix);
    if (!rest_.empty()) fail(std::format("\"{}\" follows the unit", rest_));

    const auto unit = static_cast<TimeUnit>(found - kSuffixes.begin());
    if (unit == TimeUnit::Duration) return {scaled(number, kFractionDigits), unit};
    if (number.exponent < 0) fail("only dur and wall time can be fractional");
    return {scaled(number, 0), unit};
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(std::format("\"{}\" is not a valid time: {}", original_, cause));
  }

  bool digit_at(std::size_t index) const { return index < rest_.size() && is_digit(rest_[index]); }

  std::string read_digits() {
    std::string digits;
    while (digit_at(0) || (!digits.empty() && rest_.starts_with('_') && digit_at(1))) {
      if (digit_at(0)) digits += rest_.front();
      rest_.remove_prefix(1);
    }
    return digits;
  }

  int read_exponent() {
    const bool negative = rest_.starts_with("e-");
    const std::size_t first_digit = negative || rest_.starts_with("e+") ? 2 : 1;
    if (!rest_.starts_with('e') || !digit_at(first_digit)) return 0;
    rest_.remove_prefix(first_digit);
    const std::string digits = read_digits();
    if (digits.size() > 3) fail("its exponent is out of range");
    return negative ? -std::stoi(digits) : std::stoi(digits);
  }

  Decimal read_number() {
    Decimal number{read_digits()};
    if (rest_.starts_with('.')) {
      rest_.remove_prefix(1);
      const std::string fraction = read_digits();
      number.digits += fraction;
      number.exponent = -static_cast<int>(fraction.size());
    }
    if (number.digits.empty()) fail(R"(expected a number and a unit, as in "200ba" or "1h30m")");
    number.exponent += read_exponent();
    for (; number.digits.ends_with('0'); number.digits.pop_back()) ++number.exponent;
    return number.digits.empty() ? Decimal{} : number;
  }

  std::string_view read_suffix() {
    rest_ = detail::trim(rest_);
    const std::string_view suffix = rest_.substr(0, rest_.find_first_of("0123456789. "));
    rest_ = detail::trim(rest_.substr(suffix.size()));
    return suffix;
  }

  Time read_wall_time(Decimal number, std::string_view suffix) {
    Wide total = 0;
    for (std::int64_t previous = kLargest;;) {
      const auto* const unit = std::ranges::find(kWallUnits, suffix, &WallUnit::suffix);
      if (unit == kWallUnits.end()) {
        fail(std::format("unknown unit \"{}\"; use iter, ep, ba, sp, tok, dur, d, h, m or s",
                         suffix));
      }
      if (unit->seconds >= previous) fail("larger units come first, each once");
      previous = unit->seconds;
      total += Wide{scaled(number, kNanosecondDigits)} * unit->seconds;
      if (rest_.empty()) return {narrowed(total), TimeUnit::WallTime};
      number = read_number();
      suffix = read_suffix();
    }
  }

  // number × 10^shift, without what is left after the point.
  std::int64_t scaled(const Decimal& number, int shift) const {
    const auto stored = std::ssize(number.digits);
    std::int64_t value = 0;
    for (std::ptrdiff_t i = 0; i < stored + number.exponent + shift; ++i) {
      value = narrowed((Wide{value} * 10) + (i < stored ? number.digits[i] - '0' : 0));
    }
    return value;
  }

  std::int64_t narrowed(Wide value) const {
    if (value > kLargest) fail("it is too large");
    return static_cast<std::int64_t>(value);
  }

  std::string_view original_;
  std::string lowered_;
  std::string_view rest_;
};

std::string fixed_point(std::int64_t value, std::int64_t one, int digits) {
  std::string text = std::format("{}.{:0{}}", value / one, value % one, digits);
  while (text.ends_with('0')) text.pop_back();
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string wall_time_text(std::int64_t nanoseconds) {
  const std::int64_t minutes = nanoseconds / (60 * kSecond);
  const std::int64_t rest = nanoseconds % (60 * kSecond);
  std::string text;
  if (minutes >= 60) text += std::format("{}h", minutes / 60);
  if (minutes % 60 != 0) text += std::format("{}m", minutes % 60);
  if (rest != 0 || text.empty()) text += fixed_point(rest, kSecond, kNanosecondDigits) + "s";
  return text;
}

}  // namespace

Time::Time(std::int64_t count, TimeUnit unit) : count_(count), unit_(unit) {
  if (count < 0) throw InputError(std::format("a time cannot be negative, got {}", count));
}

Time Time::parse(std::string_view text) { return TimeParser(text).parse(); }

Time Time::of(Time whole) const {
  if (unit_ != TimeUnit::Duration) {
    throw InputError(std::format("{} is not a fraction of the run", to_string()));
  }
  const Wide part = ((Wide{count_} * whole.count_) + kWholeRun - 1) / kWholeRun;
  return {static_cast<std::int64_t>(std::min<Wide>(part, kLargest)), whole.unit_};
}

std::string Time::to_string() const {
  if (unit_ == TimeUnit::WallTime) return wall_time_text(count_);
  if (unit_ == TimeUnit::Duration) return fixed_point(count_, kWholeRun, kFractionDigits) + "dur";
  return std::format("{}{}", count_, kSuffixes.at(static_cast<std::size_t>(unit_)));
}

std::strong_ordering Time::operator<=>(const Time& other) const {
  if (unit_ != other.unit_) {
    throw InputError(std::format("cannot compare {} with {}: their units differ", to_string(),
                                 other.to_string()));
  }
  return count_ <=> other.count_;
}

}  // namespace tactus
