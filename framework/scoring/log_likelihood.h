#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tactus/tasks/causal_lm.h"

// How likely a causal language model finds a text after a context.
namespace tactus::detail {

/// The tokens of a context, and those that are scored after it.
struct Continuation {
  std::vector<TokenId> context;
  std::vector<TokenId> scored;

  /// Drops the start of the context, so that the model reads at most `max_length` tokens. It never
  /// reads the last. Returns how many it dropped.
  std::int64_t fit_into(std::int64_t max_length);
};

/// Makes the tokens as lm-eval does.
class ContinuationEncoder {
 public:
  /// The tokenizer must outlive it.
  explicit ContinuationEncoder(const Tokenizer& tokenizer);

  /// One for each text. White space at the end of the context goes with the text, whose tokens are
  /// those of the whole beyond the context's. An empty context is the start token, or else the end
  /// token.
  std::vector<Continuation> encode(std::string_view context,
                                   std::span<const std::string> texts) const;
  /// Whether the tokenizer has one of those two. If not, an empty context is an InputError.
  bool can_begin_text() const { return start_ != kNoToken; }

 private:
  std::vector<TokenId> framed(std::string_view text) const;
  Continuation without_context(std::string_view text) const;

  const Tokenizer* tokenizer_;
  std::vector<TokenId> frame_;
  TokenId start_;
};

/// The sum of each one's log-probabilities. Neighbours that have the same context share its pass.
/// Call it within Control::infer().
std::vector<double> log_likelihoods(tasks::CausalLM& model,
                                    std::span<const Continuation> continuations);

}  // namespace tactus::detail
