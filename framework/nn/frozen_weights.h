#pragma once

#include <torch/nn/module.h>

#include <vector>

#include "tactus/nn/weight.h"
#include "tactus/ops/kernels.h"
#include "weights/matrix_stack.h"

namespace tactus::nn {

/// How a model that only predicts holds its matrices: in the type of its matmuls, and for fp32 in
/// bf16 where that loses nothing.
Narrowing narrowing_for_inference(c10::Device device, Precision precision);

/// Linears that are multiplied together, such as the query, the key and the value, are registered
/// one after the other, and so come to be neighbours in a stack.
std::vector<detail::MatrixStack> frozen_stacks_of(torch::nn::Module& model);

}  // namespace tactus::nn
