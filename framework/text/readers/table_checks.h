#pragma once

#include <set>
#include <span>

#include "text/readers/cell_splitter.h"
#include "text/readers/rows.h"

namespace tactus::detail {

/// What the first rows of a table have shown.
struct TableLayout {
  char delimiter = ',';
  std::size_t width = 0;
  /// Empty if there is none.
  std::vector<std::string> header;
  /// Where each of RowSpec::columns() is.
  std::vector<std::size_t> columns;
};

/// Finds the rows that are well formed, and still no samples as they stand.
class TableChecks {
 public:
  TableChecks(const RowSpec& spec, const TableLayout& layout);

  /// For the first rows, which are seen ahead of their turn.
  void note_label(const Cells& cells);

  /// `lines` begin with the row's, and `place` is where that is. False for a row to leave out.
  bool is_sample(const Cells& cells, const std::deque<std::string>& lines, const Row& place);

 private:
  bool repeats_header(const Cells& cells, const Row& place) const;
  bool hides_rows(const Cells& cells, const std::deque<std::string>& lines) const;
  bool is_total(const Cells& cells, const std::deque<std::string>& lines, const Row& place);
  std::string_view label_of(const Cells& cells) const;

  const RowSpec& spec_;
  const TableLayout& layout_;
  std::vector<std::string> names_;
  std::set<std::string, std::less<>> labels_;

  /// Of the labels that are numbers.
  struct Sum {
    double value = 0;
    std::int64_t terms = 0;
  };
  Sum since_start_;
  Sum since_subtotal_;
};

}  // namespace tactus::detail
