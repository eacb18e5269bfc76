#include "scoring/multiple_choice/choice_layout.h"

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <utility>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "text/readers/arrow_file.h"
#include "text/readers/json_records.h"
#include "text/readers/record_fields.h"
#include "text/readers/shown_format.h"

namespace tactus::detail {
namespace {

using LayoutKind = MultipleChoiceOptions::Layout;
using Names = std::vector<std::string>;

Names usual_choice_columns() {
  Names names = {"query",   "question",       "question.stem", "ctx",       "ctx_a",
                 "ctx_b",   "activity_label", "subject",       "choices",   "question.choices",
                 "endings", "options",        "gold",          "answerKey", "answer",
                 "label"};
  for (char letter = 'A'; letter <= 'Z'; ++letter) names.emplace_back(1, letter);
  return names;
}

/// A file's format, and which of the usual names its columns have.
class ShownColumns {
 public:
  ShownColumns(const std::filesystem::path& path, bool has_header) : file_(path) {
    if (arrow_container_of(path) != ArrowContainer::None) {
      format_ = FileFormat::Parquet;
      for (std::string& name : ArrowFile::open(path)->column_names()) {
        names_.insert(std::move(name));
      }
      return;
    }
    File file(path, File::Mode::Read);
    bool is_first = true;
    for_each_stream({path, {}, std::bind_front(&File::read, &file)}, [&](const Stream& stream) {
      if (std::exchange(is_first, false)) look_at(stream, has_header);
    });
  }

  FileFormat format() const { return format_; }
  bool has(const std::string& name) const { return names_.contains(name); }

  /// The usual one if it is there, and otherwise the only one of the others that is.
  Column choose(const char* key, const std::string& usual, Names others) const {
    if (has(usual)) return usual;
    std::erase_if(others, [&](const std::string& name) { return !has(name); });
    if (others.size() == 1) return others[0];
    const std::string cause =
        others.empty() ? std::format("no column or field is named \"{}\"", usual)
                       : std::format("the {} may be in any of {}", key, join(others, ", "));
    throw InputError(std::format(
        "{}: {}; name the one to read in the key `{}`{}", file_, cause, key,
        format_ == FileFormat::Table ? ", or give --no-header (header = false) if no row names them"
                                     : ""));
  }

 private:
  void look_at(Stream stream, bool has_header) {
    const std::string text(trim(first_text(stream)));
    if (text.empty()) throw InputError(stream.name + ": the file has no rows");
    const auto named = format_by_name(stream.member.empty() ? stream.name : stream.member);
    const bool is_json = text.starts_with('{') || text.starts_with('[');
    if (named == FileFormat::Table || (named != FileFormat::JsonLines && !is_json)) {
      format_ = FileFormat::Table;
      if (!has_header) return;
      for (std::string& name : columns_shown_by(stream, usual_choice_columns())) {
        names_.insert(std::move(name));
      }
      return;
    }
    bool is_first = true;
    for_each_record(stream, [&](std::string_view line, std::int64_t number) {
      if (!std::exchange(is_first, false)) return;
      file_ = std::format("{}:{}", stream.name, number);
      const nlohmann::json record = parse_json(line, file_);
      for (const std::string& name : usual_choice_columns()) {
        if (find_field(record, name) != nullptr) names_.insert(name);
      }
    });
  }

  std::string file_;
  FileFormat format_ = FileFormat::JsonLines;
  std::set<std::string> names_;
};

LayoutKind layout_shown_by(const ShownColumns& shown, const MultipleChoiceOptions& options) {
  if (options.query || shown.has("query")) return LayoutKind::Plain;
  if (shown.has("endings") && shown.has("ctx")) return LayoutKind::HellaSwag;
  if (shown.has("answerKey")) return LayoutKind::Arc;
  const bool is_mmlu = (shown.has("question") && shown.has("answer")) ||
                       (shown.format() == FileFormat::Table && options.header == false);
  return is_mmlu ? LayoutKind::Mmlu : LayoutKind::Plain;
}

Column query_column(const ShownColumns& shown, LayoutKind kind) {
  if (shown.has("question.stem") && !shown.has("query")) return "question.stem";
  if (kind == LayoutKind::HellaSwag) return shown.choose("query", "ctx", {"query"});
  return kind == LayoutKind::Plain ? shown.choose("query", "query", {"question"})
                                   : shown.choose("query", "question", {"query"});
}

std::vector<Column> choice_columns(const ShownColumns& shown) {
  std::vector<Column> lettered;
  for (std::string name = "A"; shown.has(name); ++name[0]) lettered.emplace_back(name);
  if (lettered.size() > 1 && !shown.has("choices")) return lettered;
  return {shown.choose("choices", "choices", {"question.choices", "endings", "options"})};
}

Column gold_column(const ShownColumns& shown, LayoutKind kind) {
  constexpr std::array kByLayout = {"gold", "answerKey", "label", "answer"};
  return shown.choose("gold", kByLayout.at(static_cast<std::size_t>(kind)),
                      {kByLayout.begin(), kByLayout.end()});
}

void choose_columns(ChoiceLayout& layout, const ShownColumns& shown, MultipleChoiceOptions given) {
  // MMLU's own CSV files have no header.
  if (layout.kind == LayoutKind::Mmlu && given.header == false) {
    if (!given.query) given.query = Column(std::int64_t{0});
    if (given.choices.empty()) given.choices = {Column(1), Column(2), Column(3), Column(4)};
    if (!given.gold) given.gold = Column(5);
  }
  layout.query = given.query ? *given.query : query_column(shown, layout.kind);
  layout.choices = given.choices.empty() ? choice_columns(shown) : given.choices;
  layout.gold = given.gold ? *given.gold : gold_column(shown, layout.kind);
  if (layout.kind == LayoutKind::Mmlu) layout.others = {"subject"};
  if (layout.kind == LayoutKind::HellaSwag && !given.query) {
    layout.others = {"activity_label", "ctx_a", "ctx_b"};
  }
  std::erase_if(layout.others, [&](const std::string& name) { return !shown.has(name); });
}

const char* usual_prompt(LayoutKind kind, bool letters) {
  if (kind == LayoutKind::Arc) {
    return letters ? "Question: {{query}}\n{{choices}}\nAnswer:" : "Question: {{query}}\nAnswer:";
  }
  if (letters) return "{{query}}\n{{choices}}\nAnswer:";
  return kind == LayoutKind::Mmlu ? "{{query}}\nAnswer:" : "{{query}}";
}

bool is_table_of_mmlu(const std::filesystem::path& file, const ShownColumns& shown,
                      const MultipleChoiceOptions& options) {
  const bool is_described =
      options.header || options.query || options.gold || !options.choices.empty();
  return !is_described && shown.format() == FileFormat::Table && !subject_in_name(file).empty() &&
         !shown.has("query") && !shown.has("question") && !shown.has("ctx");
}

}  // namespace

std::string subject_in_name(const std::filesystem::path& file) {
  const std::string name = file.filename();
  for (const std::string_view split : {"_test.csv", "_dev.csv", "_val.csv"}) {
    if (const auto end = name.rfind(split); end != std::string::npos) return name.substr(0, end);
  }
  return {};
}

ChoiceLayout ChoiceLayout::of(const std::filesystem::path& file,
                              const MultipleChoiceOptions& options) {
  const ShownColumns shown(file, options.header != false);
  if (is_table_of_mmlu(file, shown, options)) {
    MultipleChoiceOptions headerless = options;
    headerless.header = false;
    return of(file, headerless);
  }
  if (shown.format() == FileFormat::JsonLines && (options.header || options.delimiter)) {
    throw InputError(std::format("{}: `{}` is for a table, and this is JSON", file.string(),
                                 options.header ? "header" : "delimiter"));
  }
  ChoiceLayout layout{.kind = options.layout.value_or(layout_shown_by(shown, options)),
                      .format = shown.format(),
                      .header = options.header};
  choose_columns(layout, shown, options);
  layout.letters = options.letters.value_or(layout.kind == LayoutKind::Mmlu);
  layout.prompt = options.prompt.value_or(usual_prompt(layout.kind, layout.letters));
  return layout;
}

}  // namespace tactus::detail
