#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "tactus/data/sample.h"
#include "tactus/readers/rows.h"

namespace tactus::detail {

/// A label as the data has it.
struct FoundLabel {
  std::string name;
  /// Where it first occurs.
  std::string place;
  std::int64_t count = 0;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(FoundLabel, name, place, count)
};

/// Numbers labels in the order in which they occur, so that tokenized data does not depend on what
/// a recipe calls its classes.
class LabelCollector {
 public:
  std::int32_t class_of(const Row& row) { return number_of(row.label, row); }
  /// From a list, from labels between spaces, or from one character for each word.
  std::vector<std::int32_t> tags_of(const Row& row, std::size_t words);

  const std::vector<FoundLabel>& found() const { return found_; }

 private:
  std::int32_t number_of(const nlohmann::json& label, const Row& row);

  std::vector<FoundLabel> found_;
  std::map<std::string, std::int32_t> numbers_;
};

/// The classes in order. Labels that are all numbers from 0 are those classes; others are sorted.
std::vector<std::string> class_names(const std::vector<FoundLabel>& as_written,
                                     const LabelNames& names);

/// The class of each found label. An unknown one is an InputError with its place.
std::vector<std::int64_t> classes_of(const std::vector<FoundLabel>& found,
                                     const std::vector<std::string>& names);

}  // namespace tactus::detail
