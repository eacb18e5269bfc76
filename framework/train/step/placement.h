#pragma once

#include "train/engine/run_context.h"
#include "weights/matrix_stack.h"

namespace tactus::detail {

/// After INIT: gives this process its part of the model, on its device, and sets the state's
/// `parallelism` and `gradients`.
void place_model(RunContext& run);

/// The same for a model that no Trainer trains and no process shares, such as a teacher.
void place_whole(Model& model, const std::vector<MatrixStack>& stacks, c10::Device device);

/// The type in which a run holds a parameter that its optimizer is for.
at::ScalarType held_type(const RunOptions& run, const at::Tensor& parameter);

/// The tensors travel through that device.
void copy_from_first(ProcessGroup& group, const TensorMap& tensors, c10::Device through);

}  // namespace tactus::detail
