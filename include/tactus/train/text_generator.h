#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// What is not set is as the model's generation_config.json says; docs/guides/generation.md.
struct GenerationOptions {
  std::optional<std::int64_t> max_new_tokens;
  std::optional<double> temperature;
  std::optional<std::int64_t> top_k;
  std::optional<double> top_p;
  std::int64_t seed = 0;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  /// Without it, only the stop tokens are taken from that file. A temperature alone then samples
  /// the plain softmax.
  bool generation_config = true;
  /// A text ends before the first of these that it would have.
  std::vector<std::string> stop;
  /// The most texts that are written at once.
  std::int64_t batch_size = 32;
  /// No key of a recipe: whether to work out Completion::entropy.
  bool with_entropy = false;

  void declare(OptionSet& options);
};

/// The tokens that a TextGenerator continues.
struct Prompt {
  std::vector<TokenId> ids;
  /// With the seed it decides what is sampled, whatever other prompts are in the batch.
  std::int64_t number = 0;
};

/// What a model wrote after a prompt.
struct Completion {
  /// Why the text ended.
  enum class Ending : std::uint8_t { NotYet, StopToken, MaxNewTokens, FullContext, StopString };

  /// A stop token is among the ids but not in the text, as is one of GenerationOptions::stop.
  std::vector<TokenId> ids;
  /// It only ever grows, and by whole characters.
  std::string text;
  Ending ending = Ending::NotYet;
  /// How many of the prompt's tokens were not computed for it, since another text began with them.
  std::int64_t cached_tokens = 0;
  /// In nats and summed over its tokens: of the softmax at the temperature, before any top-k, top-p
  /// or min-p. It is 0 for a greedy text.
  double entropy = 0;
};

/// As `generate --json` has it, such as "stop_token".
std::string_view name_of(Completion::Ending ending);

/// Implemented by a Model that writes text. Call it within Control::infer() or Trainer::infer().
class TextGenerator {
 public:
  /// Is shown all completions after each step, in which those under way get another token. It may
  /// throw, to end the writing.
  using Listener = std::function<void(std::span<const Completion>)>;
  /// As generate(), but it keeps the last text's cache for a later call's prompt that begins alike.
  /// The model must outlive it, and its weights must not change.
  using Session = std::function<std::vector<Completion>(std::span<const Prompt>,
                                                        const GenerationOptions&, const Listener&)>;

  virtual ~TextGenerator() = default;

  /// The ids of the start of a document.
  virtual std::vector<TokenId> encode_prompt(std::string_view text) const = 0;
  /// Throws an InputError if the model cannot continue these ids.
  virtual void check_prompt(std::span<const TokenId> ids) const = 0;
  /// The most tokens that the model can be shown.
  virtual std::int64_t context_length() const { return std::numeric_limits<std::int64_t>::max(); }
  /// Continues any number of prompts, and returns the completions in their order. A text that ends
  /// gives its place in the batch to the next prompt, and prompts share what they begin with.
  virtual std::vector<Completion> generate(std::span<const Prompt> prompts,
                                           const GenerationOptions& options,
                                           const Listener& listener) const = 0;
  /// By default it keeps nothing.
  virtual Session start_session() const { return std::bind_front(&TextGenerator::generate, this); }
};

}  // namespace tactus
