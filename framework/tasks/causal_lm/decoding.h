#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tasks/causal_lm/logit_edits.h"
#include "tasks/causal_lm/sampling.h"

namespace tactus::tasks {

/// It is added to the logit of the last id, where the text ends with the others.
struct SequenceBias {
  std::vector<TokenId> ids;
  float bias;
};

/// The rules by which a text is written. Each means what its namesake does in transformers.
struct Decoding {
  Sampling sampling;
  std::int64_t seed = 0;
  /// One of the two is set. A length includes the prompt.
  std::optional<std::int64_t> max_new_tokens, max_length;
  /// It takes the place of `min_length`.
  std::optional<std::int64_t> min_new_tokens;
  std::int64_t min_length = 0;
  std::set<TokenId> stop_tokens;
  std::vector<std::string> stop_strings;
  /// GenerationOptions::stop. Unlike the model's own, these are left out of the text.
  std::vector<std::string> cut_strings;
  double repetition_penalty = 1;
  std::int64_t no_repeat_ngram_size = 0;
  std::vector<SequenceBias> biases;
  std::vector<TokenId> suppressed, suppressed_at_first;
  /// The only choices after a prompt of one token, and at the greatest length.
  std::vector<TokenId> forced_first, forced_last;

  /// The most tokens to write after a prompt of so many. If that is none, it is an InputError.
  std::int64_t most_after(std::int64_t prompt) const;
  /// Notes how to change that row of the logits, which is for the token that follows `ids`. The
  /// first of those are the `prompt`.
  void add_edits(LogitEdits& edits, std::int64_t row, std::span<const TokenId> ids,
                 std::int64_t prompt) const;
};

}  // namespace tactus::tasks
