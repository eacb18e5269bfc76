#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/option_types.h"

namespace tactus {

/// `Tar` tells text from JSON Lines by each member's name.
enum class FileFormat : std::uint8_t { Text, JsonLines, Tar, Table, Fasta, Chat };

/// A table's column by its name or its number from 0, or a path such as "a.b" in a JSON record.
struct Column {
  Column() = default;
  Column(const char* text) : name(text) {}
  Column(std::string text) : name(std::move(text)) {}
  explicit Column(std::int64_t index) : name(std::to_string(index)), number(index) {}

  std::string name;
  std::optional<std::int64_t> number;
};

namespace detail {

/// What to take from files.
struct RowSpec {
  FileFormat format = FileFormat::Text;
  /// One or two. Empty for a table's only column.
  std::vector<Column> texts;
  std::optional<Column> label;
  std::optional<bool> header;
  std::optional<char> delimiter;
  /// Patterns of the members of a tar archive to read. Empty for all.
  std::vector<std::string> members;
  /// A very long line of text may come as several rows.
  bool may_cut_lines = false;
  /// Text is read as a table or as JSON if it shows the columns in `texts`.
  bool may_show_format = false;
  /// The name that such a table would have for its labels.
  std::string usual_label;
  /// Takes the warnings about the rows, in place of the log.
  std::function<void(const std::string&)> on_warning;

  void warn(const std::string& message) const;
};

TACTUS_DECLARE_OPTION_TYPE(Column);

}  // namespace detail
}  // namespace tactus
