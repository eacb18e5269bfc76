#pragma once

#include "tactus/train/run.h"
#include "tactus/train/step/loss_total.h"

namespace tactus::detail {

/// Runs the forward and backward pass over each microbatch of the state's batch, with their
/// events, and leaves the gradient of the whole batch's mean loss in the parameters. If a process
/// runs out of memory, all call `undo_forward` and begin again with smaller microbatches.
LossTotal accumulate_gradients(Run& run, const std::function<void()>& undo_forward);

}  // namespace tactus::detail
