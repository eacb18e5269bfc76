#include "tasks/question_answerer/answer_spans.h"

#include <ATen/ATen.h>

#include <cmath>

namespace tactus::tasks {

AnswerSpan best_span(const detail::QuestionWindow& window, const at::Tensor& logits,
                     std::int64_t longest) {
  const std::int64_t tokens = std::ssize(window.ranges);
  const at::Tensor of_context = logits.narrow(0, window.context_start, tokens);
  const auto ends = of_context.accessor<float, 2>();
  std::pair<std::int64_t, std::int64_t> best;
  double most = ends[0][0] + ends[0][1];
  for (std::int64_t first = 0; first < tokens; ++first) {
    for (std::int64_t last = first; last < std::min(tokens, first + longest); ++last) {
      const double logit = ends[first][0] + ends[last][1];
      if (logit > most) std::tie(most, best) = std::pair(logit, std::pair(first, last));
    }
  }
  const auto [text, start] = window.text_of(best.first, best.second);
  const auto null_logit = logits[0].sum().item<double>();
  const auto total =
      at::cat({logits.narrow(0, 0, 1), of_context}).logsumexp(0).sum().item<double>();
  return {text, start, most, null_logit, std::exp(most - total), std::exp(null_logit - total)};
}

}  // namespace tactus::tasks
