#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

// Trading time for memory. What is computed again must come out the same, so it may draw nothing
// from LibTorch's generators.
namespace tactus::ops {

using Computation = std::function<at::Tensor(const at::Tensor& x)>;

/// `compute(x)`, of which the backward pass keeps only `x` and does the rest again. `parameters`
/// are those that `compute` uses.
at::Tensor recomputed(const Computation& compute, const at::Tensor& x,
                      const std::vector<at::Tensor>& parameters = {});

/// Frees the memory of `activation`, and fills it from `remake` when the backward pass reaches
/// `consumer`, the only result that was computed from it. Nothing may read it in between.
void free_until_backward(const at::Tensor& activation, const at::Tensor& consumer,
                         std::function<at::Tensor()> remake);

}  // namespace tactus::ops
