#pragma once

#include "train/step/stepper.h"

namespace tactus::detail {

/// Loads another program's checkpoint: its weights, and as `options` say Adam's state and the
/// clock.
LoadResult load_foreign(RunContext& run, const Stepper& stepper, const LoadOptions& options);

}  // namespace tactus::detail
