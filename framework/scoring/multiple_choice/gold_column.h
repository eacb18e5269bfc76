#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "scoring/multiple_choice/choice_cells.h"
#include "tactus/scoring/multiple_choice.h"

namespace tactus::detail {

/// Finds each row's right choice. "2" may be a number or a choice's text, and "A" a letter or one,
/// so it goes by the reading that suits all rows of a file, and refuses what stays ambiguous.
class GoldColumn {
 public:
  using Format = MultipleChoiceOptions::GoldFormat;

  explicit GoldColumn(std::optional<Format> format) : format_(format) {}

  /// Fails the row if its value names none of its choices.
  void add(const nlohmann::json& value, const Choices& choices, const Row& row);
  /// The index of each row's right choice.
  std::vector<std::size_t> indices() const;

 private:
  static constexpr std::size_t kFormats = 4;

  struct Entry {
    std::string place;
    std::string written;
    std::size_t choices = 0;
    /// By Format.
    std::array<std::optional<std::size_t>, kFormats> readings;
  };

  void check_counts_from_zero() const;

  std::optional<Format> format_;
  std::vector<Entry> entries_;
};

}  // namespace tactus::detail
