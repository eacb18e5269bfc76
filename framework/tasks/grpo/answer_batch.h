#pragma once

#include <span>

#include "tactus/data/batch.h"
#include "tactus/tokenizers/tokenizer.h"

// A batch whose samples are prompts with an answer each. All of this is on the host.
namespace tactus::tasks {

inline constexpr const char* kAdvantages = "advantages";
inline constexpr const char* kOldLogProbs = "old_log_probs";
inline constexpr const char* kReferenceLogProbs = "reference_log_probs";
/// True for an answer that goes through the model although its advantage is 0.
inline constexpr const char* kForcesPass = "forces_pass";

struct AnswerTokens {
  std::span<const TokenId> ids;
  double advantage = 0;
  /// Its tokens get no labels, and so no weight in the loss.
  bool is_masked = false;
};

/// Each prompt has equally many of the answers, which follow each other.
Batch answer_batch(const Batch& prompts, std::span<const AnswerTokens> answers);

/// The answers that have labels and, unless `are_all_wanted`, an advantage or kForcesPass.
std::vector<std::int64_t> answers_to_pass(const Batch& answers, bool are_all_wanted);
Batch select_samples(const Batch& batch, std::span<const std::int64_t> samples);
/// The places of the tokens that have labels.
at::Tensor labelled_tokens(const Batch& answers);

/// A process's stretch of so many answers.
struct AnswerShare {
  AnswerShare(std::int64_t answers, int rank, int processes)
      : begin(((answers * rank) + processes - 1) / processes),
        end(((answers * (rank + 1)) + processes - 1) / processes) {}

  std::int64_t begin, end;
};

}  // namespace tactus::tasks
