#pragma once

#include <set>

#include "tactus/data/text_options.h"
#include "text/labels/label_collector.h"

namespace tactus::detail {

/// Reads the labels of rows that may have several. All rows must give them in the same form.
class LabelSets {
 public:
  LabelSets(const TextDatasetOptions& options, LabelCollector& labels);

  /// The collector's numbers of the classes that a row has. It gives them as a column of 0 or 1 for
  /// each class, as a list or an object of those, or by their names or numbers in a list or a cell.
  std::vector<std::int32_t> classes_of(const Row& row);
  /// From a column for each, or from a list. If there are several, the collector has their names.
  std::vector<double> numbers_of(const Row& row);
  /// Checks what only all rows together show.
  void finish();

 private:
  /// `width` is 0 for a row that names its classes.
  void expect_width(std::size_t width, const Row& row);
  /// The names, numbers or flags of a row's label, as a list.
  nlohmann::json items_in(const Row& row) const;

  std::vector<std::string> columns_;
  std::optional<char> separator_;
  LabelCollector& labels_;
  std::optional<std::size_t> width_;
  std::string first_place_;
  /// The classes that stood bare in a cell, with no separator given.
  std::set<std::int32_t> bare_;
  bool has_several_in_a_row_ = false;
  /// Whether every row so far has just a 0 and a 1.
  bool may_be_one_hot_ = true;
};

}  // namespace tactus::detail
