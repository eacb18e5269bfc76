#include "scoring/answers/answer_data.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/strings.h"
#include "rewards/question_batches.h"
#include "rewards/scorers/scorers.h"
#include "scoring/answers/prompt_dataset.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

using AskedTurns = PromptOptions::Turns;

std::shared_ptr<Reward> scorer_named(const std::string& name, const std::string& pattern) {
  const std::map<std::string, std::shared_ptr<Reward>> scorers = {
      {"exact_match", std::make_shared<ExactMatch>()},
      {"last_number", std::make_shared<LastNumber>()},
      {"pattern", std::make_shared<PatternMatch>(PatternMatch::Options{pattern})},
      {"json", std::make_shared<ValidJson>(ValidJson::Options())},
      {"tool_call", std::make_shared<RightToolCall>()}};
  std::vector<std::string> names;
  for (const auto& [each, scorer] : scorers) {
    scorer->set_name(each);
    if (each == name) return scorer;
    names.push_back(each);
  }
  throw InputError(std::format("unknown scorer {}{}", excerpt(name), suggestion(name, names)));
}

std::string scorer_suiting(const std::vector<PromptRow>& rows) {
  std::int64_t numbers = 0;
  std::int64_t others = 0;
  std::string first_other;
  for (const PromptRow& row : rows) {
    try {
      for (const AskedTurn& turn : turns_of(row, AskedTurns::Calls)) {
        const Question question{.expected = turn.expected};
        if (turn.expected.contains("tool_calls") ||
            (!row.chat.tools.empty() && expects_call(question))) {
          return "tool_call";
        }
        if (expects_number(question)) {
          ++numbers;
        } else if (others++ == 0) {
          first_other = std::format("{}: the expected answer {} is no number", row.place,
                                    excerpt(readable_text(question.expected)));
        }
      }
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", row.place, error.what()));
    }
  }
  if (others == 0) return "last_number";
  if (numbers <= others) return "exact_match";
  throw InputError(std::format(
      R"({}, though {} of {} are; mend the row, or set scorers = ["exact_match"] to compare texts)",
      first_other, with_commas(numbers), with_commas(numbers + others)));
}

// A model's folder says it among the tokenizer's files.
TrainedInput training_told_by(const Tokenizer& tokenizer) {
  ModelDescription description;
  for (const auto& [name, contents] : tokenizer.files()) description.add(name, {name, contents});
  return TrainedInput::of_model(description);
}

// The score would otherwise look better than it is.
void tell_of_rows_without_calls(const Dataset& prompts) {
  std::int64_t count = 0;
  for (std::int64_t index = 0; index < prompts.size(); ++index) {
    if (!expects_call(*question_of(prompts.load({&index, 1}), 0))) ++count;
  }
  if (count == 0) return;
  log::info(
      "{} of {} answers are to make no call, so a model that never calls gets a tool_call of "
      "{:.2f}",
      with_commas(count), with_commas(prompts.size()),
      static_cast<double>(count) / static_cast<double>(prompts.size()));
}

AnswersBenchmark::Parts parts_for(GeneratedAnswers::Options options, const Tokenizer& tokenizer) {
  PromptOptions& prompts = options.prompts;
  prompts.follow(options.trained ? *options.trained : training_told_by(tokenizer));
  const std::vector<PromptRow> rows = read_prompt_rows(prompts.files, prompts);
  if (options.scorers.empty()) {
    options.scorers = {options.pattern ? "pattern" : scorer_suiting(rows)};
  }
  const bool scores_calls = std::ranges::count(options.scorers, "tool_call") > 0;
  if (!prompts.turns && scores_calls) prompts.turns = AskedTurns::Calls;

  const auto data = std::make_shared<PromptDataset>(rows, prompts, tokenizer);
  if (scores_calls) tell_of_rows_without_calls(*data);
  AnswersBenchmark::Parts parts{.prompts = data, .generation = options.generation};
  for (const std::string& name : options.scorers) {
    parts.rewards.push_back(scorer_named(name, options.pattern.value_or("")));
  }
  return parts;
}

}  // namespace

void PromptData::declare(OptionSet& options) {
  options_.declare(options);
  options.add_choice("too_long", too_long_, {"refuse", "skip"},
                     "What becomes of a prompt with more than `max_length` tokens.");
  options.review({}, [this](Review& review) {
    const Value* const rewards = review.recipe().find("rewards");
    rewards_calls_ =
        rewards != nullptr && std::ranges::any_of(rewards->items, [](const Value& each) {
          return each.text_at("type") == "tool_call";
        });
  });
}

std::shared_ptr<Dataset> PromptData::build(const DataContext& context) const {
  PromptOptions options = options_;
  if (positions_) {
    options.max_length = std::min(options.max_length.value_or(INT64_MAX), *positions_ - 1);
  }
  if (!options.turns && rewards_calls_) options.turns = AskedTurns::Calls;
  return std::make_shared<PromptDataset>(read_prompt_rows(options.files, options), options,
                                         *context.tokenizer(), too_long_ == LongRows::Skip);
}

void GeneratedAnswers::Options::declare(OptionSet& options) {
  prompts.declare(options);
  options
      .add("scorers", scorers,
           "Any of `exact_match`, `last_number`, `pattern`, `json` and `tool_call`. The first says "
           "which answers are wrong.")
      .by_default("`pattern` if that is set, or else the one that suits the expected answers")
      .check([this] {
        for (const std::string& name : scorers) scorer_named(name, "");
        if (std::set(scorers.begin(), scorers.end()).size() < scorers.size()) {
          throw InputError("one is named twice");
        }
      });
  options
      .add("pattern", pattern,
           "A regular expression of PCRE2. If it has a group, what that matches must be the "
           "expected answer.")
      .check([this] { const Regex compiled(pattern.value_or("")); });
  generation.declare(options);
  options.review({"scorers", "pattern"}, [this](Review& review) {
    const bool is_named = std::ranges::count(scorers, "pattern") > 0;
    if (is_named && !pattern) review.fail("scorers", "\"pattern\" needs the key `pattern`");
    if (pattern && !is_named && !scorers.empty()) {
      review.fail("pattern", "it has no effect unless `scorers` has \"pattern\"");
    }
    if (review.recipe().find("data.train") != nullptr) {
      trained = TrainedInput::of_recipe(review.recipe());
    }
  });
}

GeneratedAnswers::GeneratedAnswers(const Options& options, const DataContext& context)
    : AnswersBenchmark(parts_for(options, *context.tokenizer())) {}

}  // namespace tactus::detail
