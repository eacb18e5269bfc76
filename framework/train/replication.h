#pragma once

#include "tactus/train/run.h"

// What a run of several processes does besides its steps. With one process, these do little.
namespace tactus::detail {

/// After INIT: puts the model on its device, makes it the same everywhere, and gives the optimizer
/// this process's parameters.
void replicate(Run& run);

/// Throws an InputError unless all processes have the same data, settings and clock.
void check_alike(const Run& run);

void copy_from_first(ProcessGroup& group, const TensorMap& tensors);

/// Of an optimizer's state, the tensors of the parameters that this process updates, and those
/// that belong to none.
TensorMap own_optimizer_state(const Run& run, TensorMap state);

/// LibTorch's generators of this process, by their names in a checkpoint.
TensorMap generator_states(const Run& run);
/// A process that `saved` has nothing for gets a stream of its own.
void restore_generators(const Run& run, const TensorMap& saved);

}  // namespace tactus::detail
