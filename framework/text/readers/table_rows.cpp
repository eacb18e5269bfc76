#include <algorithm>
#include <format>
#include <map>
#include <memory>
#include <utility>

#include "core/counted.h"
#include "core/strings.h"
#include "tactus/core/log.h"
#include "text/readers/cell_splitter.h"
#include "text/readers/list_cells.h"
#include "text/readers/numbers.h"
#include "text/readers/row_formats.h"
#include "text/readers/table_checks.h"

namespace tactus::detail {
namespace {

// The lines that are looked at before the first row is taken, and that a quoted cell may span.
constexpr std::size_t kWindowLines = 10'000;
constexpr std::size_t kWindowBytes = 32 << 20;
constexpr std::size_t kRowsSearched = 100;

std::vector<std::size_t> columns_named(const Cells& header, const std::string& name) {
  std::vector<std::size_t> exact;
  std::vector<std::size_t> loose;
  for (std::size_t i = 0; i < header.texts.size(); ++i) {
    if (header.texts[i] == name) exact.push_back(i);
    if (to_lower(header.texts[i]) == to_lower(trim(name))) loose.push_back(i);
  }
  return exact.empty() ? loose : exact;
}

bool looks_numeric(std::string_view text) { return read_number(text).has_value(); }

class TableReader {
 public:
  TableReader(const Stream& stream, const RowSpec& spec, const RowVisitor& visit)
      : spec_(spec),
        visit_(visit),
        wanted_(spec.columns()),
        here_{std::make_shared<const std::string>(stream.name), 1} {}

  void add_line(std::string_view line) {
    window_bytes_ += window_.emplace_back(line).size();
    while (window_.size() > kWindowLines || window_bytes_ > kWindowBytes) advance();
  }

  void finish() {
    while (!window_.empty()) advance();
  }

 private:
  struct Found {
    std::size_t line;
    Cells cells;
  };

  void advance() {
    if (trim(window_.front()).empty()) {
      drop_lines(1);
    } else if (layout_.columns.empty()) {
      learn_layout();
    } else {
      take_row();
    }
  }

  void drop_lines(std::size_t count) {
    for (; count > 0; --count, ++here_.line) {
      window_bytes_ -= window_.front().size();
      window_.pop_front();
    }
  }

  std::vector<Found> first_rows(char delimiter, Quotes quotes) const {
    std::vector<Found> rows;
    for (std::size_t line = 0; line < window_.size() && rows.size() < kRowsSearched;) {
      Cells cells = split_cells(window_, line, delimiter, quotes);
      const std::size_t first = std::exchange(line, line + cells.lines);
      if (cells.width() > 0) rows.push_back({first, std::move(cells)});
    }
    return rows;
  }

  bool has_names() const {
    return std::ranges::any_of(wanted_, [](const Column& column) { return !column.number; });
  }

  bool is_header(const Found& row) const {
    return std::ranges::all_of(wanted_, [&](const Column& column) {
      return column.number || !columns_named(row.cells, column.name).empty();
    });
  }

  // The one that shows the header, or else that gives the most rows the same number of cells.
  char likeliest_delimiter() const {
    const bool is_tsv = to_lower(*here_.file).find(".tsv") != std::string::npos;
    std::pair<std::pair<bool, std::size_t>, char> best = {{false, 0}, is_tsv ? '\t' : ','};
    for (const char delimiter : {best.second, '\t', ';', ',', '|'}) {
      const std::vector<Found> rows =
          first_rows(delimiter, delimiter == '\t' ? Quotes::AreText : Quotes::Enclose);
      const auto header =
          std::ranges::find_if(rows, std::bind_front(&TableReader::is_header, this));
      const bool shows_header = has_names() && header != rows.end();
      std::map<std::size_t, std::size_t> widths;
      for (const Found& row : rows) ++widths[row.cells.texts.size()];
      for (const auto& [width, count] : widths) {
        const bool fits =
            shows_header ? header->cells.texts.size() == width : 2 * count > rows.size();
        const std::pair score(shows_header, width > 1 && fits ? count : 0);
        if (score > best.first) best = {score, delimiter};
      }
    }
    return best.second;
  }

  // In TSV, quote marks are text unless the file shows that its writer quoted.
  std::optional<Quotes> quotes_shown_at(std::size_t line, std::size_t& lines_used) const {
    lines_used = 1;
    if (window_[line].find('"') == std::string::npos) return {};
    const Cells cells = split_cells(window_, line, '\t', Quotes::Enclose);
    if (cells.has_stray_quote) return Quotes::AreText;
    const auto tabs = [&](std::size_t at) { return std::ranges::count(window_[at], '\t'); };
    const bool fits_only_as_one =
        cells.texts.size() == plain_width_ && std::cmp_not_equal(tabs(line) + 1, plain_width_);
    bool are_rows = cells.lines > 1 && tabs(line) > 0 && !fits_only_as_one;
    for (std::size_t i = 1; i < cells.lines; ++i) {
      are_rows &= tabs(line + i) == tabs(line) || trim(window_[line + i]).empty();
    }
    if (are_rows) return Quotes::AreText;
    lines_used = cells.lines;
    return cells.needed_quotes ? std::optional(Quotes::Enclose) : std::nullopt;
  }

  void learn_quotes() {
    if (layout_.delimiter != '\t' || window_.front().starts_with('"')) quotes_ = Quotes::Enclose;
    if (layout_.delimiter != '\t') return;
    const auto plain = std::ranges::find_if(window_, [](const std::string& line) {
      return line.find('\t') != std::string::npos && line.find('"') == std::string::npos;
    });
    if (plain != window_.end()) plain_width_ = std::ranges::count(*plain, '\t') + 1;
    for (std::size_t line = 0, used = 0; line < window_.size(); line += used) {
      if (const std::optional<Quotes> shown = quotes_shown_at(line, used)) quotes_ = shown;
      if (quotes_ == Quotes::AreText) return;
    }
  }

  void learn_layout() {
    layout_.delimiter = spec_.delimiter ? *spec_.delimiter : likeliest_delimiter();
    learn_quotes();
    std::vector<Found> rows = first_rows(layout_.delimiter, quotes_.value_or(Quotes::AreText));
    if (rows.empty()) {
      if (split_cells(window_, 0, layout_.delimiter, Quotes::Enclose).is_open) fail_open_quote();
      drop_lines(1);
      return;
    }
    const bool has_header = spec_.header != false && find_header(rows);
    const Found& first = rows.front();
    layout_.width = has_header ? first.cells.width() : first.cells.texts.size();
    most_cells_ = std::max(first.cells.texts.size(), rows[rows.size() / 2].cells.texts.size());
    if (has_header) layout_.header = first.cells.texts;
    if (has_header && first.line > 0) {
      log::info("{}: the header is on line {}, and what is above it is no data", *here_.file,
                here_.line + static_cast<std::int64_t>(first.line));
    }
    if (has_header) drop_lines(first.line);
    if (spec_.texts.empty() && layout_.width > 1) {
      here_.fail("say which column has the text" + listed(first));
    }
    for (const Column& column : wanted_) layout_.columns.push_back(index_of(column, first));
    learn_decimal_mark(rows);
    checks_ = std::make_unique<TableChecks>(spec_, layout_);
    for (const Found& row : rows) checks_->note_label(row.cells);
    has_lists_ = texts_are_lists(std::span(rows).subspan(has_header ? 1 : 0));
    if (has_header) drop_lines(first.cells.lines);
  }

  std::span<const std::size_t> label_columns() const {
    return std::span(layout_.columns).last(spec_.label ? 1 + spec_.more_labels.size() : 0);
  }

  // Semicolons are the delimiter where commas mark decimals, unless the labels show otherwise.
  void learn_decimal_mark(const std::vector<Found>& rows) {
    const auto any_label = [&](const char* pattern) {
      return std::ranges::any_of(rows, [&](const Found& row) {
        return std::ranges::any_of(label_columns(), [&](std::size_t column) {
          return matches(pattern, std::string(row.cells.at(column)));
        });
      });
    };
    here_.has_decimal_commas = layout_.delimiter == ';' && !any_label("*[0-9],[0-9]*[.,][0-9]*");
    shows_decimal_commas_ = here_.has_decimal_commas && any_label("*,*");
  }

  // A text such as "[1999]" among others is no list.
  bool texts_are_lists(std::span<const Found> rows) const {
    const std::span texts =
        std::span(layout_.columns).first(std::max<std::size_t>(1, spec_.texts.size()));
    return std::ranges::all_of(texts, [&](std::size_t index) {
      const auto has_list = [&](const Found& row) {
        return parse_list(row.cells.at(index)).has_value();
      };
      return 2 * std::ranges::count_if(rows, has_list) > std::ssize(rows);
    });
  }

  static std::string listed(const Found& row) {
    std::vector<std::string> names;
    names.reserve(row.cells.texts.size());
    for (const std::string& text : row.cells.texts) names.push_back(excerpt(text));
    return "; the row has " + brief_list(names);
  }

  // If there is a header, it becomes the first of `rows`.
  bool find_header(std::vector<Found>& rows) const {
    auto header = std::ranges::find_if(rows, std::bind_front(&TableReader::is_header, this));
    if (!has_names() || header == rows.end()) {
      // A title has one cell.
      header = std::ranges::find_if(rows, [](const Found& row) { return row.cells.width() > 1; });
      if (header == rows.end()) header = rows.begin();
    }
    if (!has_names() && !spec_.header && !seems_to_be_header({header, rows.end()})) return false;
    rows.erase(rows.begin(), header);
    return true;
  }

  // Not if its label is like the others, but if it has a word above a column of numbers.
  bool seems_to_be_header(std::span<const Found> rows) const {
    const auto cell = [](const Found& row, std::size_t index) { return row.cells.at(index); };
    const std::size_t last = wanted_.back().number.value_or(0);
    const auto repeats = [&](const Found& row) { return cell(row, last) == cell(rows[0], last); };
    if (spec_.label &&
        (looks_numeric(cell(rows[0], last)) || std::ranges::any_of(rows.subspan(1), repeats))) {
      return false;
    }
    for (std::size_t i = 0; rows.size() > 1 && i < rows[0].cells.width(); ++i) {
      const auto is_number = [&](const Found& row) { return looks_numeric(cell(row, i)); };
      if (cell(rows[0], i).empty() || is_number(rows[0]) ||
          !std::ranges::all_of(rows.subspan(1), is_number)) {
        continue;
      }
      log::info("{}: taking the row with {} for a header", *here_.file, excerpt(cell(rows[0], i)));
      return true;
    }
    here_.fail("cannot tell whether the first row is a header; set header to true or false");
  }

  std::size_t index_of(const Column& column, const Found& header) const {
    if (column.number) return *column.number;
    if (spec_.header == false) {
      here_.fail(std::format("without a header, \"{}\" must be a number from 0", column.name));
    }
    const std::vector<std::size_t> found = columns_named(header.cells, column.name);
    if (found.size() == 1) return found[0];
    if (found.size() > 1) here_.fail(std::format("two columns are named \"{}\"", column.name));
    here_.fail(std::format(
        "no column is named \"{}\"{}. A table without a header takes header = false and numbers "
        "from 0",
        column.name, listed(header)));
  }

  [[noreturn]] void fail_open_quote() const {
    here_.fail("a quoted cell begins here and does not end properly within 10,000 lines");
  }

  void take_row() {
    if (std::size_t used = 0; !quotes_) quotes_ = quotes_shown_at(0, used);
    const Cells cells =
        split_cells(window_, 0, layout_.delimiter, quotes_.value_or(Quotes::AreText));
    if (cells.is_open) fail_open_quote();
    // A cell too many can push an empty last one off the end, unnoticed if nothing reads that.
    const bool is_shifted = cells.width() == layout_.width && cells.texts.size() > most_cells_ &&
                            std::ranges::count(layout_.columns, layout_.width - 1) == 0;
    if (cells.width() > layout_.width || is_shifted) {
      here_.fail(std::format(
          "the row has {}, and the first has {}; is a {} not quoted?",
          counted(std::ssize(cells.texts), "cell"), layout_.width,
          layout_.delimiter == '\t' ? "tab" : std::format("\"{}\"", layout_.delimiter)));
    }
    const bool is_blank =
        cells.width() == 0 && (layout_.width > 1 || trim(window_.front()) != "\"\"");
    if (!is_blank && checks_->is_sample(cells, window_, here_)) {
      visit_(row_of(cells));
      if (cells.texts.size() < layout_.width && !std::exchange(has_short_row_, true)) {
        spec_.warn(std::format(
            "{}: the row has {}, and the first has {}; taking the last to be missing, here "
            "and below",
            here_.place(), counted(std::ssize(cells.texts), "cell"), layout_.width));
      }
    }
    drop_lines(cells.lines);
  }

  Row row_of(const Cells& cells) const {
    std::vector<nlohmann::json> values;
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      if (layout_.columns[i] >= cells.texts.size()) {
        here_.fail(std::format("the row ends after {}, without the column \"{}\"",
                               counted(std::ssize(cells.texts), "cell"), wanted_[i].name));
      }
      values.emplace_back(cells.texts[layout_.columns[i]]);
    }
    for (const std::size_t column : label_columns()) {
      if (!shows_decimal_commas_ || !may_group_thousands(cells.texts[column], '.')) continue;
      here_.fail(
          std::format("other labels have decimal commas, so the point in {} may mark thousands; "
                      "leave it out or use a comma",
                      cells.texts[column]));
    }
    Row row = here_;
    row.fill(std::move(values), spec_);
    if (!has_chat_records(spec_.format)) read_lists(row, spec_, has_lists_);
    return row;
  }

  const RowSpec& spec_;
  const RowVisitor& visit_;
  std::vector<Column> wanted_;
  /// The place of the window's first line.
  Row here_;
  std::deque<std::string> window_;
  std::size_t window_bytes_ = 0;

  TableLayout layout_;
  std::unique_ptr<TableChecks> checks_;
  std::optional<Quotes> quotes_;
  /// In TSV, the cells of the first row without a quote mark.
  std::size_t plain_width_ = 0;
  /// With the empty ones that its writer puts at the end.
  std::size_t most_cells_ = 0;
  bool shows_decimal_commas_ = false;
  bool has_lists_ = false;
  bool has_short_row_ = false;
};

}  // namespace

void read_table_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit) {
  TableReader reader(stream, spec, visit);
  for_each_line(stream.name, stream.read, [&](std::string_view line) { reader.add_line(line); });
  reader.finish();
}

}  // namespace tactus::detail
