#include "text/readers/table_checks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "core/strings.h"
#include "tactus/core/log.h"
#include "text/readers/numbers.h"
#include "text/unicode.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kLongestName = 200;

// Files that were joined keep their byte-order marks.
std::string as_name(std::string_view cell) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (cell.starts_with(kByteOrderMark)) cell.remove_prefix(kByteOrderMark.size());
  std::string name = to_lower(cell.substr(0, kLongestName));
  std::erase(name, '"');
  return name;
}

bool names_a_total(std::string_view cell) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"total", "totals", "grand total", "subtotal",       "sum",      "average", "avg",    "mean",
       "count", "summe",  "gesamt",      "gesamtergebnis", "ergebnis", "totale",  "totaal", "somme",
       "suma",  "soma",   "итого",       "всего",          "合计",     "总计",    "合計",   "총계",
       "합계"});
  constexpr std::size_t kLongestWord = 20;
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return cell.size() <= kLongestWord && std::ranges::count(kWords, caseless_spelling(cell)) > 0;
}

bool ends_table(const std::deque<std::string>& lines, std::size_t used) {
  return std::all_of(lines.begin() + static_cast<std::ptrdiff_t>(used), lines.end(),
                     [](const std::string& line) {
                       return line.find_first_not_of(" \t,;|") == std::string::npos;
                     });
}

}  // namespace

TableChecks::TableChecks(const RowSpec& spec, const TableLayout& layout)
    : spec_(spec), layout_(layout) {
  std::ranges::transform(layout.header, std::back_inserter(names_), as_name);
}

std::string_view TableChecks::label_of(const Cells& cells) const {
  return spec_.label ? cells.at(layout_.columns.back()) : "";
}

void TableChecks::note_label(const Cells& cells) {
  constexpr std::size_t kMostKept = 1000;
  const std::string_view label = label_of(cells);
  if (labels_.size() < kMostKept && label.size() <= kLongestName && !labels_.contains(label)) {
    labels_.emplace(label);
  }
}

bool TableChecks::is_sample(const Cells& cells, const std::deque<std::string>& lines,
                            const Row& place) {
  if (repeats_header(cells, place) || is_total(cells, lines, place)) return false;
  if (hides_rows(cells, lines)) {
    spec_.warn(std::format(
        "{}: a quote mark here and one on line {} make one row of {} lines that each look like a "
        "row; if they are stray, enclose their cells in quotes and double them",
        place.place(), place.line + static_cast<std::int64_t>(cells.lines) - 1, cells.lines));
  }
  note_label(cells);
  return true;
}

bool TableChecks::repeats_header(const Cells& cells, const Row& place) const {
  const auto is_name = [&](std::string_view cell) {
    return !cell.empty() && std::ranges::count(names_, as_name(cell)) > 0;
  };
  if (layout_.width < 2 || std::ranges::count_if(cells.texts, is_name) < 2) return false;
  bool has_moved = false;
  for (const std::size_t column : layout_.columns) {
    if (column >= names_.size() || std::ranges::count(cells.texts, names_[column], as_name) == 0) {
      return false;
    }
    has_moved |= as_name(cells.at(column)) != names_[column];
  }
  if (has_moved) {
    place.fail(
        "this is the header again, with its columns in another order; give the two tables "
        "as separate files");
  }
  log::info("{}: the header again", place.place());
  return true;
}

bool TableChecks::hides_rows(const Cells& cells, const std::deque<std::string>& lines) const {
  if (cells.lines == 1 || layout_.width < 2) return false;
  for (std::size_t line = 0; line < cells.lines; ++line) {
    const Cells alone = split_cells(lines, line, layout_.delimiter, Quotes::AreText);
    if (alone.width() > 0 && alone.texts.size() < layout_.width) return false;
    if (line + 1 == cells.lines || alone.width() == 0) continue;
    // Prose has a space after its commas, and what follows them is no label.
    std::string label(layout_.columns.back() + 1 == layout_.width ? alone.texts.back()
                                                                  : label_of(alone));
    std::erase(label, '"');
    const bool is_row =
        spec_.label ? labels_.contains(label) || read_number(label)
                    : lines[line].find(std::string{layout_.delimiter, ' '}) == std::string::npos;
    if (line == 0 && !is_row) return false;
  }
  return true;
}

// Only arithmetic can prove it, so a row that merely looks like a total is kept.
bool TableChecks::is_total(const Cells& cells, const std::deque<std::string>& lines,
                           const Row& place) {
  const std::string_view text = cells.at(layout_.columns.front());
  const double label = read_number(label_of(cells)).value_or(NAN);
  const bool is_last = ends_table(lines, cells.lines);
  const auto has_word = [&] { return std::ranges::any_of(cells.texts, names_a_total); };
  const auto adds_up = [&](const Sum& sum) {
    // A sum of 1 may well be the next row's class.
    return sum.terms > 1 && (std::abs(label) > 1 || is_last) && label != 0 &&
           std::abs(label - sum.value) <= 1e-4 * std::abs(sum.value);
  };
  const bool lacks_text = text.empty() || read_number(text) || names_a_total(text);
  if (lacks_text && (adds_up(since_start_) || adds_up(since_subtotal_)) &&
      ((is_last && text.empty() && since_start_.terms > 2) || has_word())) {
    spec_.warn(
        std::format("{}: the label {} is the sum of those above, so this totals row is left out",
                    place.place(), label_of(cells)));
    since_subtotal_ = {};
    return true;
  }
  if (lacks_text && layout_.width > 1 && (is_last || text.empty()) && has_word()) {
    spec_.warn(place.place() +
               ": this looks like a totals row, and is read as a sample; delete it if it is none");
  }
  for (Sum* const sum : {&since_start_, &since_subtotal_}) {
    if (std::isfinite(label)) *sum = {sum->value + label, sum->terms + 1};
  }
  return false;
}

}  // namespace tactus::detail
