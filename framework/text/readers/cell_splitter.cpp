#include "text/readers/cell_splitter.h"

#include <optional>

#include "core/strings.h"

namespace tactus::detail {
namespace {

constexpr auto kAbsent = std::string_view::npos;

struct QuotedCell {
  std::string text;
  std::size_t last_line;
  /// What follows the closing quote mark, or nothing if there is none.
  std::optional<std::string_view> rest;
};

// `rest` is what follows the opening quote mark.
QuotedCell read_quoted(const std::deque<std::string>& lines, std::size_t line,
                       std::string_view rest) {
  std::string text;
  while (true) {
    const std::size_t quote = rest.find('"');
    text += rest.substr(0, quote);
    if (quote == kAbsent) {
      if (line + 1 == lines.size()) return {{}, line + 1};
      text += '\n';
      rest = lines[++line];
    } else if (rest.substr(quote + 1).starts_with('"')) {
      text += '"';
      rest.remove_prefix(quote + 2);
    } else {
      return {text, line, rest.substr(quote + 1)};
    }
  }
}

std::string_view after_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

}  // namespace

std::size_t Cells::width() const {
  std::size_t count = texts.size();
  while (count > 0 && texts[count - 1].empty()) --count;
  return count;
}

Cells split_cells(const std::deque<std::string>& lines, std::size_t first, char delimiter,
                  Quotes quotes) {
  constexpr std::size_t kMostCells = 100'000;
  Cells cells;
  std::string_view rest = lines[first];
  while (true) {
    const std::size_t line = first + cells.lines - 1;
    bool is_quoted = quotes == Quotes::Enclose && after_spaces(rest).starts_with('"');
    if (is_quoted) {
      const QuotedCell cell = read_quoted(lines, line, after_spaces(rest).substr(1));
      const std::string_view next = after_spaces(cell.rest.value_or("\""));
      is_quoted = next.empty() || next.front() == delimiter;
      if (is_quoted) {
        cells.needed_quotes |= cell.text.find_first_of("\"\n\t,;") != kAbsent;
        cells.texts.emplace_back(trim(cell.text));
        cells.lines += cell.last_line - line;
        rest = next;
      } else if (cell.last_line > line) {
        cells.is_open = cells.has_stray_quote = true;
        return cells;
      }
    }
    const std::size_t end = cells.texts.size() < kMostCells ? rest.find(delimiter) : kAbsent;
    if (!is_quoted) {
      const std::string& text = cells.texts.emplace_back(trim(rest.substr(0, end)));
      cells.has_stray_quote |= text.find('"') != kAbsent;
    }
    if (end == kAbsent) return cells;
    rest.remove_prefix(end + 1);
  }
}

}  // namespace tactus::detail
