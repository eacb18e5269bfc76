#pragma once

#include "tactus/data/batch.h"
#include "tactus/rewards/reward.h"
#include "tactus/train/state.h"
#include "tactus/train/text_generator.h"

namespace tactus::tasks {

struct SampledAnswer {
  std::vector<TokenId> ids;
  std::string text;
  bool has_ended = true;
  /// Summed over its tokens.
  double entropy = 0;
  /// Each reward's score, and their weighted sum.
  std::vector<double> scores;
  double reward = 0;
};

/// Has the model that is being trained write so many `generations` for each prompt, and the rewards
/// score them. The processes share that work, and each gets all answers. If a reward fails in any,
/// or a signal asks any to end, all throw a BatchAbandoned.
std::vector<SampledAnswer> sample_answers(const Batch& prompts, std::int64_t generations,
                                          const GenerationOptions& sampling, const Rewards& rewards,
                                          Control& control);

}  // namespace tactus::tasks
