#include "scoring/multiple_choice/gold_column.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

using GoldFormat = GoldColumn::Format;

// pandas writes a column of whole numbers as 1.0 if it once had a gap.
double place_named_by(const std::string& written, GoldFormat format, const Choices& choices) {
  const auto place_in = [&](const std::vector<std::string>& all) {
    return static_cast<double>(std::ranges::find(all, written) - all.begin());
  };
  if (format == GoldFormat::Text) return place_in(choices.texts);
  if (format != GoldFormat::Letter) {
    return parse_real(trim(written)).value_or(NAN) - (format == GoldFormat::FromOne ? 1 : 0);
  }
  if (!choices.keys.empty()) return place_in(choices.keys);
  const std::string letter = to_lower(trim(written));
  return letter.size() == 1 && letter[0] >= 'a' && letter[0] <= 'z' ? letter[0] - 'a' : -1;
}

std::optional<std::size_t> reading_of(const std::string& written, GoldFormat format,
                                      const Choices& choices) {
  const double place = place_named_by(written, format, choices);
  const bool is_choice =
      place >= 0 && place < static_cast<double>(choices.texts.size()) && place == std::floor(place);
  return is_choice ? std::optional(static_cast<std::size_t>(place)) : std::nullopt;
}

std::vector<GoldFormat> likely_formats(const nlohmann::json& value, const Choices& choices) {
  using enum GoldFormat;
  if (value.is_number()) {
    return choices.keys.empty() ? std::vector{FromZero} : std::vector{FromZero, Letter};
  }
  if (std::ranges::count(choices.keys, value.get<std::string>()) > 0) return {Letter};
  return {FromZero, Letter, Text};
}

}  // namespace

void GoldColumn::add(const nlohmann::json& value, const Choices& choices, const Row& row) {
  Entry entry{row.place(), text_in(value, "the right choice", row), choices.texts.size()};
  for (const Format format : format_ ? std::vector{*format_} : likely_formats(value, choices)) {
    entry.readings.at(static_cast<std::size_t>(format)) =
        reading_of(entry.written, format, choices);
  }
  if (std::ranges::none_of(entry.readings, [](const auto& each) { return each.has_value(); })) {
    if (trim(entry.written).empty() || entry.written == "-1") {
      row.fail("the row names no right choice, as in a test set whose answers are secret");
    }
    const bool may_count_from_one = !format_ && reading_of(entry.written, Format::FromOne, choices);
    row.fail(std::format(
        "the right choice is given as {}, which names none of the row's {}{}",
        excerpt(entry.written), choices.texts.size(),
        may_count_from_one ? R"(; numbers count from 0, unless gold_format = "from_1")" : ""));
  }
  entries_.push_back(std::move(entry));
}

// Numbers from 1 show themselves only in a row whose last choice is right.
void GoldColumn::check_counts_from_zero() const {
  constexpr double kImprobable = 1e-3;
  double chance_of_no_zero = 1;
  for (const Entry& entry : entries_) {
    if (entry.readings.at(static_cast<std::size_t>(Format::FromZero)) == 0U) return;
    chance_of_no_zero *= 1 - (1 / static_cast<double>(entry.choices));
  }
  const std::string doubt = entries_.front().place +
                            ": no right choice is given as 0, here or below, so the numbers may "
                            "count from 1";
  if (chance_of_no_zero < kImprobable) {
    throw InputError(doubt + R"(; set gold_format to "from_1" or "from_0")");
  }
  log::warning(R"({}; they are read from 0, unless gold_format = "from_1")", doubt);
}

std::vector<std::size_t> GoldColumn::indices() const {
  std::vector<std::size_t> formats;
  for (std::size_t format = 0; format < kFormats; ++format) {
    const auto suits = [&](const Entry& entry) { return entry.readings.at(format).has_value(); };
    if (std::ranges::all_of(entries_, suits)) formats.push_back(format);
  }
  if (!format_ && formats == std::vector{static_cast<std::size_t>(Format::FromZero)}) {
    check_counts_from_zero();
  }
  // If the rows are of several kinds, each must be clear by itself.
  if (formats.empty()) {
    formats.resize(kFormats);
    std::iota(formats.begin(), formats.end(), 0);
  }

  std::vector<std::size_t> all;
  for (const Entry& entry : entries_) {
    std::set<std::size_t> meant;
    for (const std::size_t format : formats) {
      if (const auto& reading = entry.readings.at(format)) meant.insert(*reading);
    }
    if (meant.size() > 1) {
      throw InputError(std::format(
          "{}: the right choice is given as {}, which may mean choice {} or choice {}; set "
          R"(gold_format to "from_0", "from_1", "letter" or "text")",
          entry.place, excerpt(entry.written), *meant.begin(), *meant.rbegin()));
    }
    all.push_back(*meant.begin());
  }
  return all;
}

}  // namespace tactus::detail
