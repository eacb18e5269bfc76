#include "text/readers/shown_format.h"

#include <algorithm>
#include <set>

#include "core/strings.h"
#include "tactus/core/log.h"
#include "text/readers/cell_splitter.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kRowsLookedAt = 20;

// Without the blank ones.
std::vector<Cells> opening_rows(const std::deque<std::string>& lines, char delimiter) {
  std::vector<Cells> rows;
  for (std::size_t line = 0; line < lines.size() && rows.size() < kRowsLookedAt;) {
    Cells cells = split_cells(lines, line, delimiter, Quotes::Enclose);
    line += cells.lines;
    if (cells.width() > 0) rows.push_back(std::move(cells));
  }
  return rows;
}

bool has_cell(const Cells& row, const std::string& name) {
  return !name.empty() && std::ranges::count(row.texts, to_lower(name), to_lower) > 0;
}

bool are_alike(const std::vector<Cells>& rows) {
  return rows.size() > 1 && std::ranges::all_of(rows, [&](const Cells& row) {
           return row.texts.size() == rows[0].texts.size() && row.texts.size() > 1;
         });
}

// "text, and more" is no header, so it takes the label's name too, or rows of the same width.
bool has_header(const std::vector<Cells>& rows, const RowSpec& spec) {
  return std::ranges::any_of(rows, [&](const Cells& row) {
    const bool has_texts = std::ranges::all_of(spec.texts, [&](const Column& column) {
      return !column.number && has_cell(row, column.name);
    });
    return has_texts &&
           (has_cell(row, spec.usual_label) || (&row == rows.data() && are_alike(rows)));
  });
}

bool looks_like_table(const std::vector<Cells>& rows, char delimiter, const RowSpec& spec) {
  if (rows.empty()) return false;
  // Two texts with a tab between are a pair.
  const bool has_columns =
      delimiter == '\t' && are_alike(rows) && rows[0].texts.size() != spec.texts.size();
  return has_columns || has_cell(rows[0], spec.texts.at(0).name) ||
         (has_cell(rows[0], spec.usual_label) && are_alike(rows)) ||
         (spec.texts[0].number && are_alike(rows) && delimiter != '\t');
}

}  // namespace

std::vector<std::string> columns_shown_by(Stream& stream, const std::vector<std::string>& names,
                                          bool with_others) {
  const std::vector<std::string> all = split(first_text(stream), '\n');
  const std::deque<std::string> lines(all.begin(), all.end());
  std::set<std::string> most;
  std::vector<std::string> header;
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    for (const Cells& row : opening_rows(lines, delimiter)) {
      std::set<std::string> found;
      std::ranges::copy_if(names, std::inserter(found, found.end()),
                           [&](const std::string& name) { return has_cell(row, name); });
      if (found.size() <= most.size()) continue;
      most = std::move(found);
      header = row.texts;
    }
  }
  for (const std::string& cell : header) {
    const bool is_known = std::ranges::count(most, to_lower(cell), to_lower) > 0;
    if (with_others && !is_known && !cell.empty()) most.insert(cell);
  }
  return {most.begin(), most.end()};
}

FileFormat format_shown_by(Stream& stream, const RowSpec& spec) {
  const std::string text = first_text(stream);
  const std::string key = '"' + split(spec.texts.at(0).name, '.')[0] + "\":";
  if (const std::string packed = join(split_at_spaces(text), "");
      (packed.starts_with("{\"") || packed.starts_with("[{\"")) &&
      packed.find(key) != std::string::npos) {
    log::info("{}: reading it as JSON, since it has the field of the training data", stream.name);
    return FileFormat::JsonLines;
  }
  const std::vector<std::string> all = split(text, '\n');
  const std::deque<std::string> lines(all.begin(), all.end());
  bool is_doubtful = false;
  for (const char delimiter : {spec.delimiter.value_or('\t'), '\t', ';', ',', '|'}) {
    const std::vector<Cells> rows = opening_rows(lines, delimiter);
    if (has_header(rows, spec)) {
      log::info("{}: reading it as a table, since it has the header of the training data",
                stream.name);
      return FileFormat::Table;
    }
    is_doubtful |= looks_like_table(rows, delimiter, spec);
  }
  if (is_doubtful) {
    spec.warn(stream.name +
              ":1: this looks like a table, but each whole line is read as a text; if it is one, "
              "give --format table or --column");
  }
  return FileFormat::Text;
}

}  // namespace tactus::detail
