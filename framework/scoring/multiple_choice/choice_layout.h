#pragma once

#include <filesystem>
#include <string>

#include "tactus/scoring/multiple_choice.h"

namespace tactus::detail {

/// How one file of questions is read: the options, with what they leave out as its columns show.
struct ChoiceLayout {
  /// It is an InputError if the file does not show which column is which.
  static ChoiceLayout of(const std::filesystem::path& file, const MultipleChoiceOptions& options);

  MultipleChoiceOptions::Layout kind = MultipleChoiceOptions::Layout::Plain;
  FileFormat format = FileFormat::JsonLines;
  Column query;
  std::vector<Column> choices;
  Column gold;
  /// Those that the layout has a use for, such as MMLU's "subject".
  std::vector<std::string> others;
  std::string prompt;
  bool letters = false;
  /// As the options have it, or false for one of MMLU's own tables.
  std::optional<bool> header;
};

/// The subject in a name such as astronomy_test.csv, or nothing. MMLU's own tables have it only
/// there.
std::string subject_in_name(const std::filesystem::path& file);

}  // namespace tactus::detail
