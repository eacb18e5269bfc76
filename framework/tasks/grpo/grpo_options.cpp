#include "tactus/tasks/grpo.h"

namespace tactus::tasks {

void GrpoOptions::declare(OptionSet& options) {
  config.declare(options);
  options
      .add("generations", generations,
           "How many answers are sampled for each prompt. `train.batch_size` counts the prompts.")
      .at_least(2)
      .at_most(65536);
  options
      .add("temperature", temperature, "Of the answers, which are sampled from the whole softmax.")
      .above(0);
  options.add("max_new_tokens", max_new_tokens, "Longer answers are cut off.").at_least(1);
  options.add("stop", stop, "An answer also ends at any of these strings.");
  options.add("answers_at_once", answers_at_once, "The most that a process writes at once.")
      .at_least(1);
  options.add_choice("scale_rewards", scale_rewards, {"group", "batch", "none"},
                     "Whose standard deviation of rewards an advantage is divided by.");
  options.add("mask_truncated", mask_truncated, "Leave answers that were cut off out of the loss.");
  options
      .add("updates_per_rollout", updates_per_rollout,
           "How many steps are taken on the same answers.")
      .at_least(1)
      .at_most(65536);
  options
      .add("epsilon", epsilon,
           "Later updates gain nothing by making a token less than 1 - epsilon times as likely as "
           "it was.")
      .at_least(0);
  options
      .add("epsilon_high", epsilon_high,
           "Nor by making it more than 1 + epsilon_high times as likely.")
      .at_least(0)
      .by_default("`epsilon`");
  options
      .add("beta", beta,
           "The weight of the KL divergence from the model with its adapter off. It needs `lora`.")
      .at_least(0);
  options
      .add("patience", patience,
           "The run fails if none of its first so many rollouts has an answer that is better than "
           "another of its group.")
      .at_least(1);
  options
      .add("table_every", table_every,
           "Log some answers of every Nth rollout as a table, or with 0 of none.")
      .at_least(0);
}

GenerationOptions GrpoOptions::sampling() const {
  return {.max_new_tokens = max_new_tokens,
          .temperature = temperature,
          .generation_config = false,
          .stop = stop,
          .batch_size = answers_at_once};
}

}  // namespace tactus::tasks
