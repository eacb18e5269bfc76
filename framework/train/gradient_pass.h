#pragma once

#include "tactus/train/loss_total.h"
#include "tactus/train/run.h"

namespace tactus::detail {

/// Runs the forward and backward pass over each microbatch of the state's batch, with their
/// events, and leaves the gradient of the whole batch's mean loss in the parameters.
LossTotal accumulate_gradients(Run& run);

}  // namespace tactus::detail
