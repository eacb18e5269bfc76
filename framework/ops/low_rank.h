#pragma once

#include <ATen/core/Tensor.h>

#include <span>

namespace tactus::ops {

/// scale × b × a, as a change to one weight of a stacked_linear().
struct LowRankUpdate {
  at::Tensor a;  ///< [rank, in]
  at::Tensor b;  ///< [out, rank]
  double scale = 1;
  /// Where that weight's results begin.
  std::int64_t first_column = 0;
};

/// What `product` would be with the updates in its weights, which are never formed. It may
/// overwrite `product`, so nothing else may hold that. x: [rows, in], product: [rows, all weights'
/// out].
at::Tensor add_low_rank(at::Tensor product, const at::Tensor& x,
                        std::span<const LowRankUpdate> updates);

/// The same for the product of a stacked_linear(). A GPU needs fewer launches for both at once.
at::Tensor adapted_linear(const at::Tensor& x, at::TensorList weights, at::TensorList biases,
                          std::span<const LowRankUpdate> updates);

}  // namespace tactus::ops
