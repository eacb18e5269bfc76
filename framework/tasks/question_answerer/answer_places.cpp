#include "tasks/question_answerer/answer_places.h"

#include <algorithm>
#include <cctype>
#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "text/labels/labels.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

struct StatedAnswer {
  std::string text;
  /// Negative if it is not known.
  std::int64_t start;
};

StatedAnswer stated_answer(const json& text, const json& start) {
  // pandas writes 5 as 5.0.
  const std::optional<std::int64_t> number =
      start.is_null() ? -1
                      : parse_integer(plain_label(start.is_string() ? start.get<std::string>()
                                                                    : json_line(start)));
  if (!text.is_string() || !number) {
    throw InputError(R"(an answer needs a "text", and a whole number as "answer_start")");
  }
  return {text, *number};
}

// The hub has a list for each field, where SQuAD has a list of objects.
std::vector<StatedAnswer> stated_answers(const json& field) {
  std::vector<StatedAnswer> answers;
  if (field.is_array() || field.is_null()) {
    for (const json& answer : field) {
      answers.push_back(stated_answer(member(answer, "text"), member(answer, "answer_start")));
    }
    return answers;
  }
  const json texts = member(field, "text");
  const json starts = member(field, "answer_start");
  if (texts.is_string()) return {stated_answer(texts, starts)};
  if (!texts.is_array() || !starts.is_array() || texts.size() != starts.size()) {
    throw InputError(
        R"("answers" must be a list, or have a list "text" and one as long, "answer_start")");
  }
  for (std::size_t i = 0; i < texts.size(); ++i) {
    answers.push_back(stated_answer(texts[i], starts[i]));
  }
  return answers;
}

// What an offset counts: characters in Python, UTF-16 in JavaScript, or bytes.
enum class OffsetUnit : std::uint8_t { Character, Utf16, Byte };

std::size_t byte_at(std::string_view context, std::int64_t offset, OffsetUnit unit) {
  constexpr unsigned char kFirstOfFourBytes = 0xF0;
  std::size_t at = 0;
  for (; at < context.size(); ++at) {
    const bool starts = starts_character(context[at]);
    if (starts && offset <= 0) break;
    if (starts || unit == OffsetUnit::Byte) --offset;
    if (unit == OffsetUnit::Utf16 && static_cast<unsigned char>(context[at]) >= kFirstOfFourBytes) {
      --offset;
    }
  }
  return at;
}

// "art" is not in "party", unless it is nowhere else.
std::vector<std::size_t> occurrences_of(std::string_view text, std::string_view context) {
  const auto joins_letters = [&](std::size_t at) {
    return at > 0 && at < context.size() &&
           std::isalnum(static_cast<unsigned char>(context[at - 1])) != 0 &&
           std::isalnum(static_cast<unsigned char>(context[at])) != 0;
  };
  std::vector<std::size_t> whole;
  std::vector<std::size_t> partial;
  for (std::size_t at = context.find(text); at != std::string_view::npos;
       at = context.find(text, at + text.size())) {
    (joins_letters(at) || joins_letters(at + text.size()) ? partial : whole).push_back(at);
  }
  return whole.empty() ? partial : whole;
}

// The only occurrence, or one that is far nearer to the stated place than any other.
std::optional<std::size_t> meant_occurrence(std::string_view text, std::string_view context,
                                            std::int64_t start) {
  constexpr std::size_t kTimesNearer = 3;
  std::vector<std::size_t> found = occurrences_of(text, context);
  if (found.size() == 1) return found[0];
  if (found.empty() || start < 0) return {};
  const std::size_t stated = byte_at(context, start, OffsetUnit::Character);
  const auto distance = [&](std::size_t at) { return std::max(at, stated) - std::min(at, stated); };
  std::ranges::sort(found, {}, distance);
  if (kTimesNearer * distance(found[0]) > distance(found[1])) return {};
  return found[0];
}

// Text in small letters, with one space for each run of any kind of them.
struct FoldedText {
  explicit FoldedText(std::string_view whole) {
    constexpr std::string_view kNoBreakSpace = "\u00A0";
    for (std::size_t at = 0; at < whole.size();) {
      const bool is_no_break = whole.substr(at).starts_with(kNoBreakSpace);
      const bool is_space = is_no_break || trim(whole.substr(at, 1)).empty();
      if (!is_space || !text.ends_with(' ')) {
        text += is_space ? " " : to_lower(whole.substr(at, 1));
        origins.push_back(at);
      }
      at += is_no_break ? kNoBreakSpace.size() : 1;
    }
  }

  std::string text;
  /// Where each of its bytes was.
  std::vector<std::size_t> origins;
};

std::optional<TextRange> place_of(const StatedAnswer& answer, std::string_view context) {
  using enum OffsetUnit;
  for (const OffsetUnit unit : {Character, Utf16, Byte}) {
    const std::size_t begin = byte_at(context, answer.start, unit);
    if (answer.start >= 0 && context.substr(begin).starts_with(answer.text)) {
      return TextRange{begin, begin + answer.text.size()};
    }
  }
  const std::string_view text = trim(answer.text);
  if (const auto begin = meant_occurrence(text, context, answer.start)) {
    return TextRange{*begin, *begin + text.size()};
  }
  // The score ignores letter case and spacing too.
  const FoldedText folded(context);
  const std::string wanted = FoldedText(text).text;
  const std::optional<std::size_t> begin = meant_occurrence(wanted, folded.text, answer.start);
  if (!begin || trim(wanted).size() != wanted.size()) return {};
  return TextRange{folded.origins[*begin], folded.origins[*begin + wanted.size() - 1] + 1};
}

}  // namespace

Answers Answers::in(std::string_view context, const json& field) {
  Answers answers;
  std::vector<StatedAnswer> stated = stated_answers(field);
  for (const StatedAnswer& answer : stated) answers.texts.push_back(answer.text);
  // Some files mark a question that has no answer with an empty one.
  std::erase_if(stated, [](const StatedAnswer& answer) { return trim(answer.text).empty(); });
  if (stated.empty()) return {};

  for (const StatedAnswer& answer : stated) {
    if (!answers.place) answers.place = place_of(answer, context);
  }
  const auto& [text, start] = stated[0];
  const std::string_view there = context.substr(byte_at(context, start, OffsetUnit::Character));
  if (start < 0 || !there.starts_with(text)) {
    answers.discrepancy = std::format("the answer is {}, but at character {} the context has {}",
                                      excerpt(text), start, excerpt(start < 0 ? "" : there));
  }
  return answers;
}

}  // namespace tactus::detail
