#pragma once

#include <filesystem>

#include "tactus/config/options.h"
#include "tactus/core/prompts.h"
#include "tactus/data/data_use.h"
#include "tactus/data/source_summary.h"
#include "tactus/readers/row_spec.h"

namespace tactus {

/// Whether samples are windows of the running text, or its rows.
enum class TextLayout : std::uint8_t { Windows, Lines };
/// What a list of strings is where a text is expected.
enum class TextLists : std::uint8_t { Texts, Words };
/// What a preference is whose prompt and answers are strings: texts to join, or a chat's turns.
enum class PreferenceStrings : std::uint8_t { Text, Chat };

/// The default `max_length` of a window of running text, and of a row if no model is known.
inline constexpr std::int64_t kUsualWindowLength = 128;
/// The default `max_length` of a question with a window of its context.
inline constexpr std::int64_t kUsualQuestionLength = 384;

/// The options of the datasets that read text.
struct TextDatasetOptions {
  std::vector<std::filesystem::path> files;
  /// The defaults of these three depend on the model; see fit_to().
  std::optional<std::int64_t> max_length;
  std::optional<TextLayout> layout;
  std::optional<TooLong> too_long;
  FileFormat format = FileFormat::Text;
  /// A table's columns or a record's fields: one, two for a pair, or more for a model that takes
  /// them.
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
  /// text that spells its start token gets another. CoNLL has no header and no column of numbers.
  bool is_verbatim = false;
  /// By default as each row shows.
  std::optional<TextLists> lists;
  /// No key of a recipe: what the model does to queries and documents.
  Prompts prompts;
  /// No key of a recipe: its rows are scored, and not learnt.
  bool is_scored = false;
  /// By default text, unless the record has more of a chat, such as a system prompt.
  std::optional<PreferenceStrings> strings;

  /// The keys of its `format`.
  void declare(OptionSet& options);
  /// The two halves of those, for a mix: which rows to read, in any of `formats`, and how to cut
  /// them.
  void declare_source(OptionSet& options, const std::vector<FileFormat>& formats);
  void declare_cutting(OptionSet& options);

  /// Sets what is unset so that no text is lost that can be kept: a row may have as many tokens as
  /// the model takes, and a longer one is split where its pieces make sense.
  void fit_to(const DataUse& use);
  /// `max_length` and `too_long`, or their defaults.
  std::int64_t sample_length() const;
  TooLong too_long_for(const SampleTraits& samples) const;

  /// Whether its rows run together, to be cut into windows.
  bool is_running_text(const SampleTraits& samples) const;
  detail::RowSpec row_spec(const SampleTraits& samples) const;
};

}  // namespace tactus
