#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tactus/scoring/multiple_choice.h"

namespace tactus::detail {

struct ChoiceRow {
  /// Such as "arc.jsonl:12".
  std::string place;
  std::string description;
  std::string prompt;
  /// What is scored: the choices' texts, or their letters.
  std::vector<std::string> choices;
  std::size_t gold = 0;
  /// It is MMLU's, and takes the first examples of its subject.
  bool is_mmlu = false;
  std::string subject;

  bool asks_same_as(const ChoiceRow& other) const {
    return prompt == other.prompt && choices == other.choices && gold == other.gold;
  }
};

/// A bad row is an InputError with its file and line.
std::vector<ChoiceRow> read_choice_rows(const std::vector<std::filesystem::path>& patterns,
                                        const MultipleChoiceOptions& options);

}  // namespace tactus::detail
