#pragma once

#include "train/engine/run_context.h"

namespace tactus::detail {

/// After INIT: gives this process its part of the model, on its device, and sets the state's
/// `parallelism` and `gradients`.
void place_model(RunContext& run);

/// The tensors travel through that device.
void copy_from_first(ProcessGroup& group, const TensorMap& tensors, c10::Device through);

}  // namespace tactus::detail
