#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/option_types.h"

namespace tactus {

/// `Tar` tells text from JSON Lines by each member's name. `Parquet` also reads Arrow's files.
enum class FileFormat : std::uint8_t {
  Text,
  JsonLines,
  Tar,
  Table,
  Fasta,
  Chat,
  Parquet,
  Conll,
  Squad,
  Preferences
};

/// Whether a row is a whole record, in one of the layouts of chats or of preferences.
constexpr bool has_chat_records(FileFormat format) {
  return format == FileFormat::Chat || format == FileFormat::Preferences;
}

/// A table's column by its name or its number from 0, or a path such as "a.b" in a JSON record.
struct Column {
  Column() = default;
  Column(const char* text) : name(text) {}
  Column(std::string text) : name(std::move(text)) {}
  explicit Column(std::int64_t index) : name(std::to_string(index)), number(index) {}

  std::string name;
  std::optional<std::int64_t> number;
};

/// The column of a row's label, and any others if the row has several.
struct LabelColumns : Column {
  using Column::Column;
  LabelColumns(Column first, std::vector<Column> more = {})
      : Column(std::move(first)), others(std::move(more)) {}

  const Column& first() const { return *this; }
  std::vector<Column> all() const;

  std::vector<Column> others;
};

/// The fields or columns that hold a chat's parts, where they do not have their usual names.
struct ChatColumns {
  std::optional<std::string> messages;
  std::optional<std::string> prompt;
  std::optional<std::string> completion;
  std::optional<std::string> system;
  /// Otherwise a record that lacks them is read by the usual names.
  bool are_required = true;
  /// Those of a preference.
  std::optional<std::string> chosen;
  std::optional<std::string> rejected;
  std::optional<std::string> margin;

  /// Those that are set, by the names of these fields.
  std::map<std::string, std::string> by_key() const;
};

namespace detail {

/// What to take from files.
struct RowSpec {
  FileFormat format = FileFormat::Text;
  /// Empty for a table's only column.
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
  /// With these, a row's label is a list of the value in `label` and of theirs.
  std::vector<Column> more_labels;
  /// Their values are handed on as they are.
  std::vector<Column> kept;
  /// A list of labels shows that the text is a list too, of their words.
  bool may_label_words = true;
  ChatColumns chat;
  /// A file of CoNLL may have a header, and columns that number its words.
  bool infers_conll_layout = true;
  /// A chat's record has every column of its table, whose header may also be known by `kept`.
  bool keeps_every_column = false;

  /// The texts, those that are kept, the further labels and last the label.
  std::vector<Column> columns() const;
  void warn(const std::string& message) const;
};

TACTUS_DECLARE_OPTION_TYPE(Column);
TACTUS_DECLARE_OPTION_TYPE(LabelColumns);

}  // namespace detail
}  // namespace tactus
