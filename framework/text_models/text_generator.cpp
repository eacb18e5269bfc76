#include "tactus/train/text_generator.h"

#include <array>

#include "core/utf8.h"
#include "tactus/core/errors.h"

namespace tactus {

void GenerationOptions::declare(OptionSet& options) {
  const auto add = [&](const char* key, auto& field, const char* help, const std::string& usual) {
    return &options.add(key, field, help).by_default("the model's, or else " + usual);
  };
  add("max_new_tokens", max_new_tokens, "The most tokens to write after a prompt.", "64")
      ->at_least(1);
  add("temperature", temperature, "The logits are divided by it. 0 takes the likeliest token.", "0")
      ->at_least(0);
  add("top_k", top_k, "Sample only among so many of the likeliest tokens. 0 is all.", "all")
      ->at_least(0);
  add("top_p", top_p, "Sample only among the likeliest tokens that reach this probability.", "1")
      ->above(0)
      .at_most(1);
  add("min_p", min_p,
      "Sample only among tokens with this share of the likeliest one's probability.", "0")
      ->at_least(0)
      .at_most(1);
  add("repetition_penalty", repetition_penalty,
      "Above 1, it makes the tokens that the text has already less likely.", "1")
      ->above(0);
  options
      .add("generation_config", generation_config,
           "Follow the model's generation_config.json in more than its stop tokens.")
      .formerly([this] {
        *this = {.max_new_tokens = 64, .temperature = 0, .top_p = 1, .generation_config = false};
      });
  options.add("seed", seed, "The same seed samples the same text.").at_least(0);
  options.add("stop", stop, "A text ends before the first of these strings.").check([this] {
    for (const std::string& text : stop) {
      if (text.empty()) throw InputError("a stop string must not be empty");
      detail::check_utf8(text);
    }
  });
  options.add("batch_size", batch_size, "The most texts to write at once.").at_least(1);
}

std::string_view name_of(Completion::Ending ending) {
  constexpr std::array kNames = {"unfinished", "stop_token", "max_new_tokens", "full_context",
                                 "stop_string"};
  return kNames.at(static_cast<std::size_t>(ending));
}

}  // namespace tactus
