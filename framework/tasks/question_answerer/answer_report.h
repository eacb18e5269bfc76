#pragma once

#include <optional>

#include "tasks/common/kept_numbers.h"

namespace tactus::tasks {

struct AnswerScore {
  double exact_match = 0;
  double f1 = 0;
};

/// As SQuAD's script has it: the best against any right answer, by words, without case, punctuation
/// and articles. With no right answer, only an empty one scores.
AnswerScore score_answer(const std::string& answer, const std::vector<std::string>& right);

/// The mean of that over the questions, each answered by the best span of all its windows.
class AnswerReport final : public KeptNumbers {
 public:
  /// If `may_abstain` is not known, it holds where some of the questions have no answer.
  AnswerReport(std::int64_t longest_answer, std::optional<bool> may_abstain)
      : longest_answer_(longest_answer), may_abstain_(may_abstain) {}

  void update(const Batch& batch, const TensorMap& outputs) override;
  std::vector<std::string> names() const override { return {"exact_match", "f1"}; }
  MetricReport report() const override;

 private:
  std::int64_t longest_answer_;
  std::optional<bool> may_abstain_;
};

}  // namespace tactus::tasks
