#include "rewards/scorers/scorers.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "rewards/scorers/answer_texts.h"
#include "rewards/scorers/tool_calls.h"
#include "rewards/scorers/written_numbers.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

std::vector<WrittenCall> expected_calls(const Question& question) {
  const nlohmann::ordered_json& expected = question.expected;
  if (!expected.is_string()) return tool_calls_in(expected.dump());
  return tool_calls_in(without_reasoning(expected.get_ref<const std::string&>()));
}

}  // namespace

std::vector<double> Scorer::score(std::span<const Answer> answers) {
  std::vector<double> scores;
  for (const Answer& answer : answers) {
    scores.push_back(is_right(answer.text, *answer.question) ? 1 : 0);
  }
  return scores;
}

bool ExactMatch::is_right(std::string_view text, const Question& question) const {
  text = without_reasoning(text);
  return std::ranges::any_of(expected_texts(question), [&](const std::string& expected) {
    return text == expected || text == marked_result(expected);
  });
}

void ExactMatch::check(const Question& question) const { expected_texts(question); }

bool LastNumber::is_right(std::string_view text, const Question& question) const {
  const std::optional<WrittenNumber> number = last_number_in(without_reasoning(text));
  return number && std::ranges::any_of(expected_results(question), [&](const std::string& result) {
           return last_number_in(result) == number;
         });
}

void LastNumber::check(const Question& question) const {
  for (const std::string& result : expected_results(question)) {
    if (last_number_in(result)) continue;
    throw InputError(std::format("its expected answer has no number: {}", excerpt(result)));
  }
}

void PatternMatch::Options::declare(OptionSet& options) {
  options
      .add("pattern", pattern,
           "A regular expression of PCRE2, which may match anywhere in the answer. If it has a "
           "group `(…)`, what that matches must be the expected answer; `(?:…)` is no group.")
      .required()
      .check([this] { const Regex compiled(pattern); });
}

bool PatternMatch::is_right(std::string_view text, const Question& question) const {
  const std::optional<Regex::Match> match = regex_.find(trim(text));
  if (!match || !regex_.has_groups()) return match.has_value();
  const auto group =
      std::ranges::find_if(match->groups, [](const auto& each) { return each.has_value(); });
  if (group == match->groups.end()) return false;
  const std::string_view found = trim(group->value_or(""));
  const std::optional<WrittenNumber> number = as_number(found);
  return std::ranges::any_of(expected_results(question), [&](const std::string& result) {
    return found == result || (number && number == as_number(result));
  });
}

void PatternMatch::check(const Question& question) const {
  if (!regex_.has_groups()) return;
  if (question.expected.empty()) {
    throw InputError(
        "it has no expected answer to compare the pattern's group with; to ask only for a match, "
        "write each group as (?:…)");
  }
  expected_texts(question);
}

void ValidJson::Options::declare(OptionSet& options) {
  options.add_choice("kind", kind, {"any", "object", "list"},
                     "The kind of value. With `any`, a bare number is right too.");
}

bool ValidJson::is_right(std::string_view text, const Question& /*question*/) const {
  const auto is_valid = [&](std::string_view value) {
    if (kind_ != Kind::Any && !value.starts_with(kind_ == Kind::Object ? '{' : '[')) return false;
    // The parser takes a zero byte for the end.
    return value.find('\0') == std::string_view::npos && nlohmann::json::accept(value);
  };
  return is_valid(trim(text)) || is_valid(without_reasoning(text));
}

bool RightToolCall::is_right(std::string_view text, const Question& question) const {
  std::vector<WrittenCall> made = tool_calls_in(without_reasoning(text));
  for (const WrittenCall& expected : expected_calls(question)) {
    const auto same = std::ranges::find_if(
        made, [&](const WrittenCall& call) { return call.is_same_as(expected); });
    if (same == made.end()) return false;
    made.erase(same);
  }
  return made.empty();
}

void RightToolCall::check(const Question& question) const {
  const nlohmann::ordered_json& expected = question.expected;
  if (expected.is_null()) expected_texts(question);
  const std::vector<WrittenCall> calls = expected_calls(question);
  const bool means_no_call = expected.is_string() || expected.empty();
  if (calls.empty() ? means_no_call : std::ranges::count(calls, "", &WrittenCall::name) == 0) {
    return;
  }
  throw InputError(
      std::format(R"(its expected answer is no call with a "name" and "arguments": {})",
                  excerpt(expected.is_string() ? expected.get<std::string>() : expected.dump())));
}

bool expects_call(const Question& question) { return !expected_calls(question).empty(); }

bool expects_number(const Question& question) {
  if (!question.expected.is_string()) return question.expected.is_number();
  return as_number(expected_results(question).front()).has_value();
}

}  // namespace tactus::detail
