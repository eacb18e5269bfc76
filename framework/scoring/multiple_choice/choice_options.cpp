#include <algorithm>

#include "scoring/prompt_template.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "tactus/scoring/multiple_choice.h"

namespace tactus {
namespace {

void declare_choice_columns(MultipleChoiceOptions& data, OptionSet& options) {
  options.add("files", data.files, "JSON Lines, CSV, TSV or Parquet: files, folders or patterns.")
      .required()
      .check([&data] { detail::check_files_exist(data.files); });
  options
      .add_choice("layout", data.layout, {"plain", "arc", "hellaswag", "mmlu"},
                  "Whose columns, and whose prompt in lm-eval, are the defaults of the keys below.")
      .by_default("as the columns show, or `plain` if `query` is set");
  options.add("query", data.query, "The column or field of the question. Numbers count from 0.")
      .by_default("`query`, or the layout's");
  options.add("choices", data.choices, "That of the list of choices, or one for each choice.")
      .by_default("`choices`, or the layout's");
  options.add("gold", data.gold, "That of the right choice.").by_default("`gold`, or the layout's");
  options
      .add_choice("gold_format", data.gold_format, {"from_0", "from_1", "letter", "text"},
                  "Whether that is the choice's number, its letter or its text.")
      .by_default("as the rows show, with numbers from 0");
  options.add("header", data.header, "Whether a row of a table names the columns.")
      .by_default("as the file shows");
  options.add("delimiter", data.delimiter, "The character between a table's cells.")
      .by_default("as the file shows")
      .check([&data] {
        if (!data.delimiter || (data.delimiter->size() == 1 && data.delimiter != "\"")) return;
        throw InputError(
            R"(expected one character, such as ";"; what comes before a choice is target_delimiter)");
      });
}

void check_prompt_key(const std::optional<std::string>& prompt) {
  if (prompt && detail::PromptTemplate(*prompt).names().empty()) {
    throw InputError("it would be the same for every row; put {{query}} in it");
  }
}

}  // namespace

void MultipleChoiceOptions::declare(OptionSet& options) {
  declare_choice_columns(*this, options);
  options
      .add("prompt", prompt,
           "The text that a choice continues. `{{query}}` is the question, `{{choices}}` has each "
           "choice on a line after its letter, and any other name is a column.")
      .by_default("`{{query}}`, or the layout's")
      .check([this] { check_prompt_key(prompt); });
  options
      .add("description", description,
           "What comes before the examples and the question. In a chat it is the system prompt.")
      .by_default("nothing, or for MMLU the subject")
      .check([this] { const detail::PromptTemplate parsed(description.value_or("")); });
  options.add("letters", letters, "Score each choice's letter in place of its text.")
      .by_default("only for MMLU");
  options.add("target_delimiter", target_delimiter, "What comes between a prompt and a choice.");
  fewshot.declare(options);
  options.add("fewshot_delimiter", fewshot_delimiter, "What comes after each example.");
  options.add("chat", chat,
              "Put the prompts in the chat template, with a turn for each example. It takes the "
              "place of those two delimiters.");
  options
      .add("max_length", max_length,
           "The most tokens that the model reads. A longer context loses its start.")
      .at_least(1)
      .by_default("what the model takes");
  options.review({"chat", "target_delimiter", "fewshot_delimiter"}, [this](Review& review) {
    const MultipleChoiceOptions usual;
    if (!chat) return;
    if (target_delimiter != usual.target_delimiter) {
      review.fail("target_delimiter", "it has no effect in a chat");
    }
    if (fewshot_delimiter != usual.fewshot_delimiter) {
      review.fail("fewshot_delimiter", "it has no effect in a chat");
    }
  });
}

}  // namespace tactus
