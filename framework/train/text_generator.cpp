#include "tactus/train/text_generator.h"

namespace tactus {

void GenerationOptions::declare(OptionSet& options) {
  options.add("max_new_tokens", max_new_tokens, "The most tokens to write after a prompt.")
      .at_least(1);
  options
      .add("temperature", temperature, "The logits are divided by it. 0 takes the likeliest token.")
      .at_least(0);
  options.add("top_k", top_k, "Sample only among so many of the likeliest tokens.")
      .at_least(1)
      .by_default("all");
  options.add("top_p", top_p, "Sample only among the likeliest tokens that reach this probability.")
      .above(0)
      .at_most(1);
  options.add("seed", seed, "The same seed samples the same text.").at_least(0);
}

}  // namespace tactus
