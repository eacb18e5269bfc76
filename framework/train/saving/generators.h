#pragma once

#include "train/engine/run_context.h"

namespace tactus::detail {

/// LibTorch's generators of this process, by their names in a checkpoint.
TensorMap generator_states(const RunContext& run);
/// A process that `saved` has nothing for gets a stream of its own.
void restore_generators(const RunContext& run, const TensorMap& saved);

}  // namespace tactus::detail
