#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace tactus::ops {

/// Gives the whole values of a parameter, perhaps in a narrower type.
using FetchWeight = std::function<at::Tensor(const at::Tensor& parameter)>;

/// stacked_linear() of parameters whose values come from `fetch`. It keeps no copy or view of
/// those, and the backward pass fetches them again.
/// With `are_transposed`, the weights are [in, out].
at::Tensor fetched_linear(const at::Tensor& x, at::TensorList weights, at::TensorList biases,
                          bool are_transposed, const FetchWeight& fetch);

}  // namespace tactus::ops
