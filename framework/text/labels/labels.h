#pragma once

#include <nlohmann/json.hpp>

#include "tactus/data/data_use.h"

namespace tactus::detail {

/// A label as the data has it.
struct FoundLabel {
  std::string name;
  /// Where it first occurs.
  std::string place;
  std::int64_t count = 0;
  /// Its number, if the file lists its classes. It may then never occur.
  std::int64_t declared = -1;
  /// It may be several classes with an unusual separator, such as a space.
  bool may_be_several = false;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(FoundLabel, name, place, count, declared, may_be_several)
};

inline constexpr std::int64_t kMostClasses = 100'000;

/// Without the decimals of a whole number, which spreadsheets and pandas add.
std::string plain_label(std::string text);
/// The same for labels that differ only in Unicode form, width or invisible characters.
std::string label_key(const std::string& label);

/// The classes in order: as a file lists them, by their numbers from 0, or else sorted.
std::vector<std::string> class_names(const std::vector<FoundLabel>& as_written,
                                     const LabelNames& names, LabelKind kind);

/// The class of each found label. An unknown one that occurs is an InputError with its place.
/// `by_order` is as in LabelNames.
std::vector<std::int64_t> classes_of(const std::vector<FoundLabel>& found,
                                     const std::vector<std::string>& names, bool by_order);

}  // namespace tactus::detail
