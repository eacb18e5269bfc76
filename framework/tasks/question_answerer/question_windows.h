#pragma once

#include <array>

#include "tactus/data/sample.h"
#include "tasks/question_answerer/answer_places.h"

namespace tactus::detail {

/// The details of a sample that is a question and a stretch of its context.
struct QuestionWindow {
  static QuestionWindow parse(std::string_view details);

  /// The text from the context's token `first` to its token `last`, and where that begins in the
  /// whole context, in characters.
  std::pair<std::string, std::size_t> text_of(std::size_t first, std::size_t last) const;

  std::string stretch;
  /// The characters of the context that come before it.
  std::size_t passed = 0;
  /// The bytes of the stretch that each of its tokens stands for.
  std::vector<std::array<std::size_t, 2>> ranges;
  /// The place in the sample of the first of those tokens.
  std::int64_t context_start = 0;
  /// The places in the sample of the first answer's ends. Both are 0 unless it holds that whole.
  std::int64_t start = 0;
  std::int64_t end = 0;
  /// All that count as right. None if the context does not answer the question.
  std::vector<std::string> answers;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(QuestionWindow, stretch, passed, ranges, context_start, start, end,
                                 answers)
};

/// Overlapping samples that cover the context, as transformers' tokenizers make them. `texts` are a
/// question and its context.
std::vector<Sample> question_windows(const std::vector<nlohmann::json>& texts,
                                     const Answers& answers, const Tokenizer& tokenizer,
                                     std::int64_t max_length, std::optional<std::int64_t> stride);

}  // namespace tactus::detail
