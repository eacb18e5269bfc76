#pragma once

#include <map>
#include <span>

#include "text/labels/labels.h"
#include "text/readers/rows.h"

namespace tactus::detail {

/// Numbers labels in the order in which they occur, so that tokenized data does not depend on what
/// a recipe calls its classes.
class LabelCollector {
 public:
  std::int32_t class_of(const Row& row) { return number_of(row.label, row); }
  /// From a list, from labels between spaces, or from one character for each word.
  std::vector<std::int32_t> tags_of(const Row& row, std::size_t words);

  /// Counts one label of a row, and returns its number.
  std::int32_t number_of(const nlohmann::json& label, const Row& row);
  /// The number of a label that need not occur.
  std::int32_t add(const std::string& name, const std::string& place);
  /// Adds the classes that a file lists.
  void declare(std::span<const std::string> names, const Row& row);

  /// Notes that a label may be several classes.
  void doubt(std::int32_t number) { found_.at(number).may_be_several = true; }

  const std::vector<FoundLabel>& found() const { return found_; }

 private:
  nlohmann::json named(const nlohmann::json& label, const Row& row);

  std::vector<FoundLabel> found_;
  std::map<std::string, std::int32_t> numbers_;
  std::shared_ptr<const std::vector<std::string>> declared_;
};

/// Whether it has the -1 with which the hub's files mark a row that has no label.
inline bool is_unlabelled(const Row& row) { return row.class_names && row.label == -1; }

}  // namespace tactus::detail
