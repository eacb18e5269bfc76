#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace tactus::detail {

/// Parameters of one type and one input width. They are to lie in one storage, in order and
/// with a row for each output, so that any run of them is one matrix.
struct MatrixStack {
  std::vector<at::Tensor> parameters;
  /// Whether they have the shape [in, out].
  bool is_transposed = false;
};

}  // namespace tactus::detail
