#include "tasks/question_answerer/question_windows.h"

#include <algorithm>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/samples/row_tokens.h"
#include "text/tokenizers/token_ranges.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

constexpr std::int64_t kLongestUsualStride = 128;

// The first and the last token that have some of the answer.
std::pair<std::size_t, std::size_t> tokens_of(TextRange answer,
                                              const std::vector<TextRange>& ranges) {
  std::vector<std::size_t> tokens;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (std::max(ranges[i].begin, answer.begin) < std::min(ranges[i].end, answer.end)) {
      tokens.push_back(i);
    }
  }
  if (tokens.empty()) throw InputError("the answer makes no tokens");
  return {tokens.front(), tokens.back()};
}

QuestionWindow window_over(std::string_view context, std::span<const TextRange> ranges) {
  // An empty token may lie inside the character of the next, or after it.
  const std::size_t begin = std::ranges::min(ranges, {}, &TextRange::begin).begin;
  const std::size_t end = std::ranges::max(ranges, {}, &TextRange::end).end;
  QuestionWindow window{std::string(context.substr(begin, end - begin)),
                        characters_in(context.substr(0, begin))};
  for (const TextRange& range : ranges) {
    window.ranges.push_back({range.begin - begin, range.end - begin});
  }
  return window;
}

}  // namespace

QuestionWindow QuestionWindow::parse(std::string_view details) { return json::parse(details); }

std::pair<std::string, std::size_t> QuestionWindow::text_of(std::size_t first,
                                                            std::size_t last) const {
  const std::size_t begin = ranges.at(first)[0];
  const std::string text = stretch.substr(begin, std::max(begin, ranges.at(last)[1]) - begin);
  // A token of spaces stands just after the one before it.
  const std::size_t spaces = std::min(text.size(), text.find_first_not_of(" \t\n\r"));
  return {text.substr(spaces),
          passed + characters_in(std::string_view(stretch).substr(0, begin + spaces))};
}

std::vector<Sample> question_windows(const std::vector<json>& texts, const Answers& answers,
                                     const Tokenizer& tokenizer, std::int64_t max_length,
                                     std::optional<std::int64_t> stride) {
  if (texts.size() != 2 || !texts[0].is_string() || !texts[1].is_string()) {
    throw InputError("expected two texts: a question and its context");
  }
  const Cutting cutting{max_length, TooLong::Split, tokenizer.frame()};
  const auto& context = texts[1].get_ref<const std::string&>();
  const std::vector<TokenId> ids = tokenizer.encode(context);
  std::vector<TokenId> question = tokenizer.encode(trim(texts[0].get_ref<const std::string&>()));
  if (question.empty() || ids.empty()) {
    throw InputError(ids.empty() ? "the context is empty" : "the question is empty");
  }
  question.resize(std::min(question.size(), cutting.room(2) / 2));
  const std::vector<TextRange> ranges = token_ranges(context, ids, tokenizer);

  std::optional<std::pair<std::size_t, std::size_t>> target;
  if (answers.place) target = tokens_of(*answers.place, ranges);

  const std::size_t room = cutting.room(2) - question.size();
  const auto overlap =
      static_cast<std::size_t>(stride.value_or(std::min(kLongestUsualStride, max_length / 3)));
  const std::size_t step = room - (overlap < room ? overlap : room / 2);
  std::vector<Sample> samples;
  for (std::size_t first = 0, count = 0; samples.empty() || first - step + count < ids.size();
       first += step) {
    count = std::min(room, ids.size() - first);
    Sample& sample = samples.emplace_back(
        Sample::framed(cutting.frame, question, std::span(ids).subspan(first, count)));
    QuestionWindow window = window_over(context, std::span(ranges).subspan(first, count));
    window.context_start =
        static_cast<std::int64_t>(sample.ids.size() - cutting.frame.pair.after.size() - count);
    window.answers = answers.texts;
    if (target && target->first >= first && target->second < first + count) {
      window.start = window.context_start + static_cast<std::int64_t>(target->first - first);
      window.end = window.context_start + static_cast<std::int64_t>(target->second - first);
    }
    sample.details = json_line(window);
  }
  return samples;
}

}  // namespace tactus::detail
