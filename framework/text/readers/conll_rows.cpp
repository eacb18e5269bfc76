#include <format>
#include <utility>

#include "core/strings.h"
#include "text/readers/conll_layout.h"
#include "text/readers/row_formats.h"

namespace tactus::detail {
namespace {

// Gathers lines into sentences.
class ConllReader {
 public:
  ConllReader(const Stream& stream, ConllLayout layout, const RowSpec& spec,
              const RowVisitor& visit)
      : layout_(std::move(layout)),
        spec_(spec),
        visit_(visit),
        here_{std::make_shared<const std::string>(stream.name)} {}

  void add_line(std::string_view line) {
    constexpr std::size_t kMostWords = 1'000'000;
    ++here_.line;
    if (ends_conll_sentence(line)) {
      end_sentence();
      return;
    }
    const auto cells = layout_.cells_of(line, /*starts_sentence=*/columns_.empty());
    if (!cells) return;
    if (cells->size() != layout_.width()) {
      here_.fail(std::format("the line has {} columns, and line {} has {}", cells->size(),
                             layout_.first_line(), layout_.width()));
    }
    if (wanted_.empty()) choose_columns();
    if (columns_.empty()) first_line_ = here_.line;
    columns_.resize(wanted_.size(), nlohmann::json::array());
    for (std::size_t i = 0; i < wanted_.size(); ++i) columns_[i].push_back((*cells)[wanted_[i]]);
    if (columns_[0].size() > kMostWords) {
      here_.fail("the sentence has over 1,000,000 words; blank lines must separate the sentences");
    }
  }

  void end_sentence() {
    if (columns_.empty()) return;
    Row row{here_.file, first_line_};
    row.fill(std::exchange(columns_, {}), spec_);
    visit_(std::move(row));
  }

 private:
  void choose_columns() {
    for (const Column& column : spec_.columns()) wanted_.push_back(index_of(column));
    if (spec_.label && wanted_.back() == wanted_.front()) {
      here_.fail("the line has no label beside its word, with spaces or a tab between");
    }
  }

  std::size_t index_of(const Column& column) const {
    if (column.number && std::cmp_less(*column.number, layout_.width())) return *column.number;
    if (const auto named = layout_.column_named(column.name)) return *named;
    here_.fail(
        std::format("the line has no column \"{}\"; its columns are numbered from 0 to {}{}",
                    column.name, layout_.width() - 1,
                    layout_.names().empty() ? "" : ", and named " + brief_list(layout_.names())));
  }

  ConllLayout layout_;
  const RowSpec& spec_;
  const RowVisitor& visit_;
  Row here_;
  std::vector<std::size_t> wanted_;

  /// Of the open sentence, a list for each of those.
  std::vector<nlohmann::json> columns_;
  std::int64_t first_line_ = 0;
};

}  // namespace

void read_conll_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit) {
  // The layout is told from this much of the file.
  constexpr std::size_t kOpeningBytes = 256 << 10;
  std::vector<std::string> opening;
  std::size_t bytes = 0;
  std::optional<ConllReader> reader;
  const auto begin = [&]() -> ConllReader& {
    ConllReader& begun =
        reader.emplace(stream, ConllLayout(opening, spec.infers_conll_layout), spec, visit);
    for (const std::string& line : opening) begun.add_line(line);
    return begun;
  };
  for_each_line(stream.name, stream.read, [&](std::string_view line) {
    if (reader) {
      reader->add_line(line);
      return;
    }
    bytes += opening.emplace_back(line).size() + 1;
    if (bytes > kOpeningBytes) begin();
  });
  (reader ? *reader : begin()).end_sentence();
}

}  // namespace tactus::detail
