#include "tasks/causal_lm/decoding.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"

namespace tactus::tasks {
namespace {

using Ids = std::span<const TokenId>;

// Whether the last of `sequence` would complete it, coming after `ids`.
bool would_complete(Ids ids, Ids sequence) {
  const Ids start = sequence.first(sequence.size() - 1);
  return ids.size() >= start.size() && std::ranges::equal(ids.last(start.size()), start);
}

std::vector<TokenId> each_once(Ids ids) {
  std::vector<TokenId> sorted(ids.begin(), ids.end());
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  return sorted;
}

// The tokens that would repeat an n-gram.
std::vector<TokenId> repeating(Ids ids, std::size_t size) {
  std::vector<TokenId> ends;
  for (std::size_t at = 0; at + size <= ids.size(); ++at) {
    const Ids ngram = ids.subspan(at, size);
    if (would_complete(ids, ngram)) ends.push_back(ngram.back());
  }
  return ends;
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

// In the order of transformers, where forcing a token undoes all that comes before.
void Decoding::add_edits(LogitEdits& edits, std::int64_t row, Ids ids, std::int64_t prompt) const {
  const auto add = [&](std::vector<std::int64_t>& places, const auto& tokens) {
    for (const TokenId id : tokens) places.push_back((row * edits.words) + id);
  };
  const std::int64_t written = std::ssize(ids) - prompt;
  Ids forced = ids.size() == 1 ? Ids(forced_first) : Ids();
  if (written + 1 == most_after(prompt) && !forced_last.empty()) forced = forced_last;

  for (const auto& [sequence, bias] : biases) {
    if (sequence.size() > ids.size() || !would_complete(ids, sequence)) continue;
    add(edits.biased, Ids(sequence).last(1));
    edits.biases.push_back(bias);
  }
  edits.penalty = static_cast<float>(repetition_penalty);
  if (repetition_penalty != 1) add(edits.penalized, each_once(ids));
  if (forced.empty()) {
    if (no_repeat_ngram_size > 0) add(edits.ruled_out, repeating(ids, no_repeat_ngram_size));
    if (written < min_new_tokens.value_or(min_length - prompt)) add(edits.ruled_out, stop_tokens);
  } else {
    edits.forced_rows.push_back(row);
    add(edits.forced, forced);
  }
  add(edits.ruled_out, suppressed);
  const bool began_by_force = prompt == 1 && !forced_first.empty();
  if (written == (began_by_force ? 1 : 0)) add(edits.ruled_out, suppressed_at_first);
}

}  // namespace tactus::tasks
