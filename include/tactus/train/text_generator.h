#pragma once

#include <cstdint>
#include <functional>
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
  /// Without it, only the stop tokens are taken from that file.
  bool generation_config = true;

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

  /// A stop token is among the ids, but not in the text.
  std::vector<TokenId> ids;
  /// It only ever grows, and by whole characters.
  std::string text;
  Ending ending = Ending::NotYet;
};

/// Implemented by a Model that writes text. Call it within Control::infer() or Trainer::infer().
class TextGenerator {
 public:
  /// Is shown all completions whenever each has another token.
  using Listener = std::function<void(std::span<const Completion>)>;

  virtual ~TextGenerator() = default;

  /// The ids of the start of a document.
  virtual std::vector<TokenId> encode_prompt(std::string_view text) const = 0;
  /// Throws an InputError if the model cannot continue these ids.
  virtual void check_prompt(std::span<const TokenId> ids) const = 0;
  /// Continues the prompts as one batch.
  virtual std::vector<Completion> generate(std::span<const Prompt> prompts,
                                           const GenerationOptions& options,
                                           const Listener& listener) const = 0;
};

}  // namespace tactus
