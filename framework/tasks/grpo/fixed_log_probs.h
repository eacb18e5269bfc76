#pragma once

#include "tactus/tasks/grpo.h"
#include "tactus/train/state.h"

namespace tactus::tasks {

/// Gives the whole batch of a rollout those of "old_log_probs" and "reference_log_probs" that the
/// policy's options call for. They are NaN for tokens that the loss never reads. The processes
/// share the work, so each must call it.
void add_fixed_log_probs(Batch& answers, Grpo& policy, std::int64_t answers_at_once,
                         Control& control);

}  // namespace tactus::tasks
