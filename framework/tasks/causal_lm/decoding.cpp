#include "tasks/causal_lm/decoding.h"

#include <algorithm>
#include <format>
#include <limits>

#include "tactus/core/errors.h"

namespace tactus::tasks {
namespace {

using Ids = std::span<const TokenId>;
using Scores = std::span<float>;

constexpr float kRuledOut = -std::numeric_limits<float>::infinity();

// Whether the last of `sequence` would complete it, coming after `ids`.
bool would_complete(Ids ids, Ids sequence) {
  const Ids start = sequence.first(sequence.size() - 1);
  return ids.size() >= start.size() && std::ranges::equal(ids.last(start.size()), start);
}

void penalize_repetition(Scores scores, Ids ids, float penalty) {
  for (const TokenId id : std::set(ids.begin(), ids.end())) {
    scores[id] = scores[id] < 0 ? scores[id] * penalty : scores[id] / penalty;
  }
}

void rule_out_repeated_ngrams(Scores scores, Ids ids, std::size_t size) {
  for (std::size_t at = 0; at + size <= ids.size(); ++at) {
    const Ids ngram = ids.subspan(at, size);
    if (would_complete(ids, ngram)) scores[ngram.back()] = kRuledOut;
  }
}

void rule_out(Scores scores, const auto& ids) {
  for (const TokenId id : ids) scores[id] = kRuledOut;
}

void allow_only(Scores scores, Ids ids) {
  if (!ids.empty()) std::ranges::fill(scores, kRuledOut);
  for (const TokenId id : ids) scores[id] = 0;
}

}  // namespace

std::int64_t Decoding::most_after(std::int64_t prompt) const {
  const std::int64_t most = max_new_tokens.value_or(max_length.value_or(0) - prompt);
  if (most > 0) return most;
  throw InputError(std::format(
      "the prompt makes {} tokens, and max_length in generation_config.json is {}; give "
      "--max-new-tokens",
      prompt, max_length.value_or(0)));
}

// In the order of transformers.
void Decoding::apply(const at::Tensor& logits, Ids ids, std::int64_t prompt) const {
  const Scores scores(logits.data_ptr<float>(), logits.numel());
  const std::int64_t written = std::ssize(ids) - prompt;
  for (const auto& [sequence, bias] : biases) {
    if (sequence.size() <= ids.size() && would_complete(ids, sequence)) {
      scores[sequence.back()] += bias;
    }
  }
  if (repetition_penalty != 1) {
    penalize_repetition(scores, ids, static_cast<float>(repetition_penalty));
  }
  if (no_repeat_ngram_size > 0) rule_out_repeated_ngrams(scores, ids, no_repeat_ngram_size);
  if (written < min_new_tokens.value_or(min_length - prompt)) rule_out(scores, stop_tokens);
  if (ids.size() == 1) allow_only(scores, forced_first);
  if (written + 1 == most_after(prompt)) allow_only(scores, forced_last);
  rule_out(scores, suppressed);
  const bool began_by_force = prompt == 1 && !forced_first.empty();
  if (written == (began_by_force ? 1 : 0)) rule_out(scores, suppressed_at_first);
}

}  // namespace tactus::tasks
