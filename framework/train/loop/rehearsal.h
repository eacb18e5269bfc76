#pragma once

#include "train/evaluation/evaluation.h"
#include "train/step/stepper.h"

namespace tactus::detail {

/// For `check`: loads the next batch, takes a step on its first samples, and scores as many of each
/// evaluator's. Only the algorithms see that. The run is of no use for training afterwards.
void rehearse(RunContext& run, Stepper& stepper, Inference& inference);

}  // namespace tactus::detail
