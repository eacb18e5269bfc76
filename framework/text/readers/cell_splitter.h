#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// One row of a table, which may span several lines.
struct Cells {
  /// Without the spaces around them.
  std::vector<std::string> texts;
  std::size_t lines = 1;
  /// A quote mark is out of place. It was taken as text, unless `is_open`.
  bool has_stray_quote = false;
  /// A quoted cell that goes beyond its line does not end as it should.
  bool is_open = false;
  /// A quoted cell holds a quote mark, a line break, or a delimiter of any kind of table.
  bool needed_quotes = false;

  /// Without the empty ones at the end.
  std::size_t width() const;
  /// Empty beyond the end of the row.
  std::string_view at(std::size_t index) const {
    return index < texts.size() ? texts[index] : std::string_view();
  }
};

enum class Quotes : std::uint8_t { AreText, Enclose };

/// The row that begins at lines[first].
Cells split_cells(const std::deque<std::string>& lines, std::size_t first, char delimiter,
                  Quotes quotes);

}  // namespace tactus::detail
