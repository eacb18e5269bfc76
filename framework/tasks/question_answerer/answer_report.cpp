#include "tasks/question_answerer/answer_report.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/data/batch.h"
#include "tasks/question_answerer/answer_spans.h"
#include "text/unicode.h"

namespace tactus::tasks {
namespace {

using Words = std::vector<std::u32string>;

Words normalized_words(const std::string& answer) {
  std::u32string text = detail::lowered(answer);
  std::erase_if(text,
                [](char32_t c) { return c < 0x80 && std::ispunct(static_cast<int>(c)) != 0; });
  for (auto at = text.begin(); at != text.end();) {
    const auto first = std::find_if(at, text.end(), detail::is_letter_or_digit);
    at = std::find_if_not(first, text.end(), detail::is_letter_or_digit);
    const std::u32string_view word(first, at);
    if (word == U"a" || word == U"an" || word == U"the") std::fill(first, at, U' ');
  }
  Words words(1);
  for (const char32_t c : text) {
    if (c == U' ') {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, U"");
  return words;
}

double word_f1(Words answer, Words right) {
  if (answer.empty() || right.empty()) return answer == right ? 1 : 0;
  std::ranges::sort(answer);
  std::ranges::sort(right);
  Words shared;
  std::ranges::set_intersection(answer, right, std::back_inserter(shared));
  return 2 * static_cast<double>(shared.size()) / static_cast<double>(answer.size() + right.size());
}

// The numbers that are kept for each window.
enum Field : std::uint8_t {
  Question,
  Logit,
  NullLogit,
  ExactMatch,
  F1,
  IsUnanswerable,
  FieldCount
};

}  // namespace

AnswerScore score_answer(const std::string& answer, const std::vector<std::string>& right) {
  std::vector<Words> accepted;
  std::ranges::transform(right, std::back_inserter(accepted), normalized_words);
  std::erase(accepted, Words());
  if (accepted.empty()) accepted.emplace_back();
  const Words words = normalized_words(answer);
  AnswerScore best;
  for (const Words& each : accepted) {
    if (words == each) best.exact_match = 1;
    best.f1 = std::max(best.f1, word_f1(words, each));
  }
  return best;
}

void AnswerReport::update(const Batch& batch, const TensorMap& outputs) {
  if (std::ssize(batch.details) != batch.samples()) {
    throw InputError(R"(exact_match needs the answers' text, which data of the type "squad" has)");
  }
  const at::Tensor logits = outputs.at("logits").cpu();
  for (std::int64_t sample = 0; sample < batch.samples(); ++sample) {
    const auto window = detail::QuestionWindow::parse(batch.details[sample]);
    const AnswerSpan span = best_span(
        window, logits.slice(0, batch.offsets[sample], batch.offsets[sample + 1]), longest_answer_);
    const AnswerScore score = score_answer(span.text, window.answers);
    merge({row_identity(batch, sample), span.logit, span.null_logit, score.exact_match, score.f1,
           score_answer("", window.answers).exact_match});
  }
}

MetricReport AnswerReport::report() const {
  // For each question, its best window with the least null logit of all.
  std::map<double, std::array<double, FieldCount>> questions;
  for (auto next = numbers().begin(); next != numbers().end(); next += FieldCount) {
    std::array<double, FieldCount> window{};
    std::copy_n(next, FieldCount, window.begin());
    auto& best = questions.try_emplace(window[Question], window).first->second;
    best[NullLogit] = window[NullLogit] = std::min(best[NullLogit], window[NullLogit]);
    best = std::max(best, window);
  }
  const auto unanswerable = std::ranges::count_if(
      questions, [](const auto& question) { return question.second[IsUnanswerable] > 0; });
  const bool may_abstain = may_abstain_.value_or(unanswerable > 0);
  MetricReport report;
  for (const auto& [question, best] : questions) {
    const bool abstains = may_abstain && best[NullLogit] > best[Logit];
    report.values["exact_match"] += best[abstains ? IsUnanswerable : ExactMatch];
    report.values["f1"] += best[abstains ? IsUnanswerable : F1];
  }
  for (auto& [name, sum] : report.values) sum /= static_cast<double>(questions.size());
  if (unanswerable > 0 && !may_abstain) {
    report.warnings.push_back(
        std::format("{} of {} questions have no answer, and the model must give one; train it "
                    "on such questions, or set model.may_abstain = true",
                    unanswerable, questions.size()));
  }
  return report;
}

}  // namespace tactus::tasks
