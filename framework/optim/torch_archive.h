#pragma once

#include "tactus/core/maps.h"

namespace torch::optim {
class Optimizer;
}

// LibTorch's optimizers give their state only as an archive, in which a parameter goes by its
// address. Checkpoints want tensors by name, so that the state can follow its parameter.
namespace tactus::detail {

/// A copy of what save() writes, on the CPU and without the options. A parameter's is named
/// "PARAMETER.KIND".
TensorMap archived_state(const torch::optim::Optimizer& optimizer, const TensorMap& parameters);

/// Hands that to the load() of an optimizer that has not taken a step.
void load_archived_state(torch::optim::Optimizer& optimizer, const TensorMap& parameters,
                         const TensorMap& state);

}  // namespace tactus::detail
