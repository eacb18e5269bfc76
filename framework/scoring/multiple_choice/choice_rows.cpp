#include "scoring/multiple_choice/choice_rows.h"

#include <algorithm>
#include <array>
#include <format>
#include <set>

#include "core/counted.h"
#include "core/printable.h"
#include "core/strings.h"
#include "scoring/multiple_choice/choice_layout.h"
#include "scoring/multiple_choice/gold_column.h"
#include "scoring/multiple_choice/hellaswag.h"
#include "scoring/prompt_template.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/readers/rows.h"
#include "text/templates/text.h"

namespace tactus::detail {
namespace {

std::vector<std::string> letters_for(const Choices& choices, const Row& row) {
  constexpr std::size_t kLetters = 26;
  if (choices.texts.size() > kLetters) row.fail("it has more choices than there are letters");
  std::vector<std::string> letters;
  for (char letter = 'A'; letters.size() < choices.texts.size(); ++letter) {
    letters.emplace_back(1, letter);
  }
  return letters;
}

std::string lettered_lines(const Choices& choices, const Row& row) {
  std::vector<std::string> lines = letters_for(choices, row);
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i] += ". " + choices.texts[i];
  return join(lines, "\n");
}

std::string mmlu_description(std::string subject) {
  if (subject.empty()) return {};
  std::ranges::replace(subject, '_', ' ');
  return std::format("The following are multiple choice questions (with answers) about {}.\n\n",
                     subject);
}

/// Reads one file.
class ChoiceReader {
 public:
  using Kind = MultipleChoiceOptions::Layout;

  ChoiceReader(std::filesystem::path file, const MultipleChoiceOptions& options)
      : file_(std::move(file)),
        options_(options),
        layout_(ChoiceLayout::of(file_, options)),
        prompt_(layout_.prompt),
        description_(options.description.value_or("")),
        others_(layout_.others) {
    for (const PromptTemplate* const each : {&prompt_, &description_}) {
      std::ranges::copy_if(each->names(), std::back_inserter(others_), [](const std::string& name) {
        return name != "query" && name != "choices";
      });
    }
    if (layout_.letters && others_.size() == layout_.others.size() &&
        std::ranges::count(prompt_.names(), "choices") == 0) {
      throw InputError(
          file_.string() +
          ": letters are scored, and the prompt does not show what they stand for; put "
          "{{choices}} in it, or set letters = false");
    }
  }

  /// For the log, where a layout has chosen what the user has not.
  std::string note() const {
    if (layout_.kind == Kind::Plain || options_.layout) return {};
    constexpr std::array kTitles = {"", "ARC", "HellaSwag", "MMLU"};
    return std::format(R"(the columns are those of {}, so its {} are scored after "{}")",
                       kTitles.at(static_cast<std::size_t>(layout_.kind)),
                       layout_.letters ? "letters" : "choices", on_one_line(layout_.prompt));
  }

  std::vector<ChoiceRow> read() const {
    std::vector<ChoiceRow> rows;
    GoldColumn gold(options_.gold_format);
    const bool asks_query = std::ranges::count(prompt_.names(), "query") > 0;
    std::vector<std::string> blank;
    read_rows({file_}, spec(), [&](const Row& row) {
      if (asks_query && trim(query_in(row)).empty()) blank.push_back(row.place());
      const auto cells = std::span(row.kept).subspan(others_.size() + 1);
      Choices choices = choices_in(cells, row);
      gold.add(row.kept.at(others_.size()), choices, row);
      rows.push_back(question_in(row, std::move(choices)));
    });
    if (rows.empty()) throw InputError(file_.string() + ": the file has no rows");
    if (!blank.empty()) {
      log::warning("{}: the question is blank, and its choices are scored all the same ({} of {})",
                   blank[0], with_commas(std::ssize(blank)), counted(std::ssize(rows), "row"));
    }
    const std::vector<std::size_t> indices = gold.indices();
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].gold = indices[i];
    return rows;
  }

 private:
  // It keeps the other columns, then the right choice, and then the choices.
  RowSpec spec() const {
    RowSpec spec{.format = layout_.format, .texts = {layout_.query}, .header = layout_.header};
    if (options_.delimiter) spec.delimiter = options_.delimiter->front();
    for (const std::string& name : others_) {
      const std::int64_t number = parse_integer(name).value_or(-1);
      spec.kept.push_back(number >= 0 ? Column(number) : Column(name));
    }
    spec.kept.push_back(layout_.gold);
    spec.kept.insert(spec.kept.end(), layout_.choices.begin(), layout_.choices.end());
    return spec;
  }

  std::optional<std::string> other(const Row& row, const std::string& name) const {
    const auto found = std::ranges::find(others_, name);
    if (found == others_.end()) return {};
    return text_in(row.kept.at(found - others_.begin()), std::format("\"{}\"", name), row);
  }

  std::string query_in(const Row& row) const {
    std::string query = text_in(row.texts.at(0), std::format("\"{}\"", layout_.query.name), row);
    if (layout_.kind == Kind::Mmlu) {
      return std::string(jinja::strip_right(jinja::strip_left(query)));
    }
    if (layout_.kind != Kind::HellaSwag) return query;
    return hellaswag_query(other(row, "activity_label"), other(row, "ctx_a").value_or(query),
                           other(row, "ctx_a") ? other(row, "ctx_b") : std::nullopt);
  }

  ChoiceRow question_in(const Row& row, Choices choices) const {
    if (layout_.kind == Kind::HellaSwag) {
      for (std::string& text : choices.texts) text = without_wikihow_marks(text);
    }
    const auto value_of = [&](const std::string& name) {
      if (name == "query") return query_in(row);
      return name == "choices" ? lettered_lines(choices, row) : other(row, name).value_or("");
    };
    ChoiceRow question{.place = row.place(),
                       .description = description_.fill(value_of),
                       .prompt = prompt_.fill(value_of),
                       .choices = layout_.letters ? letters_for(choices, row) : choices.texts,
                       .is_mmlu = layout_.kind == Kind::Mmlu};
    if (question.is_mmlu) {
      question.subject =
          layout_.header == false ? subject_in_name(*row.file) : other(row, "subject").value_or("");
    }
    if (!options_.description) question.description = mmlu_description(question.subject);
    return question;
  }

  std::filesystem::path file_;
  const MultipleChoiceOptions& options_;
  ChoiceLayout layout_;
  PromptTemplate prompt_;
  PromptTemplate description_;
  /// The columns that the layout or a template reads.
  std::vector<std::string> others_;
};

}  // namespace

std::vector<ChoiceRow> read_choice_rows(const std::vector<std::filesystem::path>& patterns,
                                        const MultipleChoiceOptions& options) {
  std::vector<ChoiceRow> rows;
  std::set<std::string> noted = {""};
  for (const std::filesystem::path& file : fetch_files(patterns)) {
    const ChoiceReader reader(file, options);
    if (noted.insert(reader.note()).second) log::info("{}: {}", file.string(), reader.note());
    std::ranges::move(reader.read(), std::back_inserter(rows));
  }
  return rows;
}

}  // namespace tactus::detail
