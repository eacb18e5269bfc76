#pragma once

#include <functional>

#include "tactus/train/run.h"

namespace tactus::detail {

/// Computes the gradient of the state's batch and, if the step is sound, updates the weights. A run
/// that reads its results late gets Apply: the device decides, and Run::settle() learns of it.
Verdict take_step(Run& run, double lr_factor, const std::function<bool()>& can_roll_back);

}  // namespace tactus::detail
