#include "tactus/data/text_options.h"

#include <algorithm>

#include "storage/bucket_files.h"
#include "tactus/core/errors.h"

namespace tactus {
namespace {

using Extent = SampleTraits::Extent;

constexpr std::int64_t kLongestSample = 1'000'000;

bool has_columns(FileFormat format) {
  return format == FileFormat::Table || format == FileFormat::Parquet;
}

std::int64_t usual_length(FileFormat format) {
  return format == FileFormat::Squad ? kUsualQuestionLength : kUsualWindowLength;
}

// In a table, `too_long` shows that its rows are meant to be the samples.
TextLayout layout_of(const TextDatasetOptions& options) {
  const bool has_rows = has_columns(options.format) && options.too_long;
  return options.layout.value_or(has_rows ? TextLayout::Lines : TextLayout::Windows);
}

void declare_layout(OptionSet& options, TextDatasetOptions& data) {
  options
      .add_choice("layout", data.layout, {"windows", "lines"},
                  "For masked and causal LM: `windows` cuts the running text into samples of full "
                  "length, and `lines` makes a sample of each line or record.")
      .by_default(has_columns(data.format)
                      ? "`windows`, unless `too_long` is set or the texts are proteins"
                      : "`windows`")
      .formerly([&data] {
        data.layout = has_columns(data.format) ? TextLayout::Lines : TextLayout::Windows;
      });
}

void declare_chat_columns(OptionSet& options, ChatColumns& chat, bool has_completion) {
  options.add("messages", chat.messages, "The column or field of a chat's list of messages.")
      .by_default("`messages` or `conversations`");
  options
      .add("prompt", chat.prompt,
           "That of the user's turn, or of the messages before an answer. Preferences take `none` "
           "for no such column.")
      .by_default("`prompt` or `instruction`")
      .check([&chat] {
        if (chat.prompt && chat.messages) throw InputError("give either it or `messages`");
      });
  if (has_completion) {
    options.add("completion", chat.completion, "That of the answer to it.")
        .by_default("`completion`, `output` or `response`");
  }
  options.add("system", chat.system, "That of the system prompt.").by_default("`system`");
}

void declare_preferences(OptionSet& options, TextDatasetOptions& data) {
  options.add("chosen", data.chat.chosen, "That of the better answer, or of its whole chat.")
      .by_default("`chosen`");
  options.add("rejected", data.chat.rejected, "That of the worse one.").by_default("`rejected`");
  options.add("margin", data.chat.margin, "That of how much better it is, for a reward model.")
      .by_default("`margin`");
  options
      .add_choice("strings", data.strings, {"text", "chat"},
                  "Whether a prompt and answers that are strings are joined as they are, or go "
                  "through the chat template.")
      .by_default("`text`, as in TRL, unless the record has an `instruction` or a `system`");
}

}  // namespace

void TextDatasetOptions::declare(OptionSet& options) {
  declare_source(options, {format});
  declare_cutting(options);
}

void TextDatasetOptions::declare_source(OptionSet& options,
                                        const std::vector<FileFormat>& formats) {
  using enum FileFormat;
  const auto may_be = [&](std::initializer_list<FileFormat> kinds) {
    return std::ranges::find_first_of(formats, kinds) != formats.end();
  };
  const auto add_texts = [&](const char* key, const char* help) {
    options.add(key, text, help).check([this] {
      if (text.empty()) throw InputError("expected one, or two for a pair");
    });
  };
  options.add("files", files, "Files, folders or patterns such as `corpus/**/*.txt`.")
      .required()
      .check([this] { detail::check_files_exist(files); })
      .formerly([this] { is_verbatim = true; });
  if (may_be({Text, JsonLines, Tar, Table, Parquet})) declare_layout(options, *this);
  if (may_be({JsonLines, Tar})) {
    add_texts(
        "field",
        "The field of a JSON record, such as `a.b`, or two for a pair. An embedder may have more.");
  }
  if (may_be({Tar})) {
    options.add("members", members, "Patterns of the members to read.").by_default("all");
  }
  if (may_be({Table, Parquet})) {
    add_texts("text",
              "The column of the text, or two for a pair. An embedder may have more. Numbers count "
              "from 0.");
  } else if (may_be({Conll})) {
    options
        .add("text", text, "The column of the words: its number from 0, or its name in a header.")
        .by_default("as a header says, or else the first that does not number them")
        .check([this] {
          if (text.size() != 1) throw InputError("expected one column");
        });
    options.add("label", label, "The column of their labels.")
        .by_default("as a header says, or else the last");
  }
  if (may_be({Chat, Preferences})) declare_chat_columns(options, chat, may_be({Chat}));
  if (may_be({Preferences})) declare_preferences(options, *this);
  // Parquet has no use for these two, and takes them so that one recipe serves both types.
  if (may_be({Table, Parquet})) {
    options.add("header", header, "Whether a row names the columns.")
        .by_default("as the file shows");
    options.add("delimiter", delimiter, "The character between cells.")
        .by_default("tab, semicolon, comma or bar, as the file shows")
        .check([this] {
          if (delimiter && (delimiter->size() != 1 || delimiter == "\"")) {
            throw InputError(R"(expected one character, such as ";" or "\t")");
          }
        });
  }
  if (may_be({JsonLines, Tar, Table, Parquet})) {
    options.add("label", label,
                "The column or field of the label, for a model that needs one. A regressor or a "
                "multi-label classifier may have several.");
    options
        .add("only_label", only_label,
             "Read only the rows that have this label, such as the matches among pairs.")
        .by_default("all rows");
    options
        .add("label_separator", label_separator,
             "The character between the classes of a multi-label row.")
        .by_default("a comma")
        .check([this] {
          if (label_separator && label_separator->size() != 1) {
            throw InputError(R"(expected one character, such as ";")");
          }
        });
    options
        .add_choice("lists", lists, {"texts", "words"},
                    "What a list of strings holds: several texts, which only an embedder takes, or "
                    "the words of one.")
        .by_default("as each row shows")
        .formerly([this] { lists = TextLists::Words; });
  }
}

void TextDatasetOptions::declare_cutting(OptionSet& options) {
  options
      .add("max_length", max_length,
           "The most tokens in a sample, with the tokenizer's special tokens.")
      .at_least(3)
      .at_most(kLongestSample)
      .by_default(format == FileFormat::Squad ? "384, within what the model takes"
                                              : "what the model takes, and at most 128 for windows")
      .formerly([this] { max_length = usual_length(format); });
  options
      .add_choice("too_long", too_long, {"truncate", "split", "skip"},
                  "What becomes of a row with more tokens. The log counts them.")
      .by_default(
          "`split` for a language model's text, a tagger and questions, `skip` for a reward model, "
          "or else `truncate`")
      .formerly(
          [this] { too_long = format == FileFormat::Squad ? TooLong::Split : TooLong::Truncate; });
  if (format == FileFormat::Squad) {
    options.add("stride", stride, "The tokens that the windows of a long context have in common.")
        .at_least(0)
        .by_default("a third of `max_length`, and at most 128");
  }
  options.add("cache", cache, "The folder for the tokenized data.")
      .by_default("`tokens` in `$TACTUS_CACHE` or `~/.cache/tactus`");
}

void TextDatasetOptions::fit_to(const DataUse& use) {
  is_scored = use.is_scored;
  if (!layout && has_columns(format) && use.has_sequences) layout = TextLayout::Lines;
  layout = layout_of(*this);
  too_long = too_long_for(use.samples);
  if (max_length) return;
  // A window loses nothing by being short, and a model's full length may not fit in memory.
  const bool has_windows = is_running_text(use.samples) || use.samples.extent == Extent::Window;
  max_length = std::min(has_windows ? sample_length() : kLongestSample,
                        use.longest_sample.value_or(sample_length()));
}

std::int64_t TextDatasetOptions::sample_length() const {
  return max_length.value_or(usual_length(format));
}

TooLong TextDatasetOptions::too_long_for(const SampleTraits& samples) const {
  const bool is_prose =
      samples.extent == Extent::RunningText && text.size() == 1 && !has_chat_records(format);
  if (samples.skips_long_rows) return too_long.value_or(TooLong::Skip);
  const bool can_split = is_prose || samples.splits_rows;
  return too_long.value_or(can_split ? TooLong::Split : TooLong::Truncate);
}

bool TextDatasetOptions::is_running_text(const SampleTraits& samples) const {
  using enum FileFormat;
  return samples.extent == Extent::RunningText && layout_of(*this) == TextLayout::Windows &&
         text.size() == 1 &&
         (format == Text || format == JsonLines || format == Tar || has_columns(format));
}

detail::RowSpec TextDatasetOptions::row_spec(const SampleTraits& samples) const {
  if (format == FileFormat::Squad) {
    return {
        .format = format,
        .texts = {"question", "context"},
        .label = samples.usual_format == format ? std::optional<Column>("answers") : std::nullopt,
        .may_label_words = false};
  }
  const bool may_have_several = samples.labels == LabelKind::Numbers ||
                                samples.labels == LabelKind::Classes ||
                                samples.labels == LabelKind::Other;
  const bool has_label = only_label || samples.has_labels();
  return {.format = format,
          .texts = text,
          .label = has_label ? std::optional(label.first()) : std::nullopt,
          .header = header,
          .delimiter = delimiter ? std::optional(delimiter->at(0)) : std::nullopt,
          .members = members,
          .may_cut_lines = is_running_text(samples) || samples.extent == Extent::Window,
          .more_labels = has_label ? label.others : std::vector<Column>(),
          .kept = samples.other_columns,
          .may_label_words = !may_have_several && !only_label,
          .chat = chat,
          .infers_conll_layout = !is_verbatim};
}

}  // namespace tactus
