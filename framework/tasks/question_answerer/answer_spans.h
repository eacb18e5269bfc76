#pragma once

#include <ATen/core/Tensor.h>

#include "tasks/question_answerer/question_windows.h"

namespace tactus::tasks {

/// The best answer in one window.
struct AnswerSpan {
  std::string text;
  /// In characters of the whole context.
  std::size_t start = 0;
  /// The sum of its two logits, and the same for the first token, which stands for no answer.
  double logit = 0;
  double null_logit = 0;
  /// Among the window's spans and that first token.
  double probability = 0;
  double null_probability = 0;
};

/// `logits` are [tokens, 2], on the host. An answer has at most `longest` tokens.
AnswerSpan best_span(const detail::QuestionWindow& window, const at::Tensor& logits,
                     std::int64_t longest);

}  // namespace tactus::tasks
