#pragma once

#include <filesystem>

#include "tactus/config/options.h"
#include "tactus/core/prompts.h"
#include "tactus/data/sample.h"
#include "tactus/readers/row_spec.h"

namespace tactus {

enum class TextLayout : std::uint8_t { Windows, Lines };
/// What a list of strings is where a text is expected.
enum class TextLists : std::uint8_t { Texts, Words };
enum class TooLong : std::uint8_t { Truncate, Split, Skip };

/// The default `max_length` of a question with a window of its context.
inline constexpr std::int64_t kUsualQuestionLength = 384;

struct TextDatasetOptions {
  std::vector<std::filesystem::path> files;
  std::int64_t max_length = 128;
  TextLayout layout = TextLayout::Windows;
  TooLong too_long = TooLong::Truncate;
  FileFormat format = FileFormat::Text;
  /// A table's columns or a record's fields: one, two for a pair, or more for Targets::Texts.
  std::vector<Column> text = {"text"};
  LabelColumns label = "label";
  std::optional<bool> header;
  std::optional<std::string> delimiter;
  std::vector<std::string> members;
  std::filesystem::path cache;
  std::optional<std::string> label_separator;
  std::optional<std::string> only_label;
  std::optional<std::int64_t> stride;
  ChatColumns chat;
  /// For a run that the first release began: chats go to the template as they are written, and a
  /// text that spells its start token gets another.
  bool is_verbatim = false;
  /// By default as each row shows.
  std::optional<TextLists> lists;
  /// No key of a recipe: an embedder's.
  Prompts prompts;

  /// The keys of its `format`.
  void declare(OptionSet& options);
  /// The two halves of those, for a mix: which rows to read, in any of `formats`, and how to cut
  /// them.
  void declare_source(OptionSet& options, const std::vector<FileFormat>& formats);
  void declare_cutting(OptionSet& options);

  std::vector<TextDatasetOptions> corpus() const { return {*this}; }
  /// Whether its rows run together, to be cut into windows.
  bool is_running_text(Targets targets) const;
  detail::RowSpec row_spec(Targets targets) const;
};

}  // namespace tactus
