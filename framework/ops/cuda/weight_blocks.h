#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

// A stack of weights as the GPU's matmuls take it.
namespace tactus::ops::cuda {

/// The stack's rows, and if they are no multiple of 8, as many more as the tensor cores need for
/// their full speed: with BERT's 30,522 words they are three times as fast for it.
std::int64_t padded_width(at::TensorList weights);

/// Contiguous or the transpose of that, and aligned for loads of a whole pack.
bool is_dense_and_aligned(const at::Tensor& tensor);

/// Matrices in `type` whose rows, end to end, are the weights' and then zeros up to the
/// padded_width(). Weights that have that type are not copied, but for the few rows next to the
/// zeros, and those that are neighbours in memory become one block.
std::vector<at::Tensor> weight_blocks(at::TensorList weights, at::ScalarType type);

struct StackedParameters {
  at::Tensor weight;
  at::Tensor bias;
};
/// One such block and its bias, in one launch, from up to three contiguous fp32 weights.
StackedParameters cast_and_stack(at::TensorList weights, at::TensorList biases,
                                 at::ScalarType type);

}  // namespace tactus::ops::cuda
