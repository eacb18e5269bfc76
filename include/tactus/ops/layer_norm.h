#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/ops/dropout.h"

namespace tactus::ops {

/// The steps before the normalisation. Each may be left out.
struct LayerNormPrelude {
  at::Tensor bias;  ///< [columns]
  Dropout dropout;
  at::Tensor residual;  ///< [rows, columns]

  /// Takes these steps one by one.
  at::Tensor applied_to(at::Tensor x) const;
};

/// LayerNorm(dropout(x + bias) + residual). x: [rows, columns], weight and shift: [columns].
/// It computes in at least fp32, and returns that unless `follows_autocast`.
at::Tensor layer_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& shift,
                      double epsilon, const LayerNormPrelude& prelude = {},
                      bool follows_autocast = false);

/// One activation for its two uses: the residual stream, and the next matmul.
struct Forked {
  at::Tensor stream;
  at::Tensor for_products;
};

/// The same for an output that is used in both ways. Under autocast that saves a cast on the way
/// forward, and a cast and a sum on the way back.
Forked forked_layer_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& shift,
                         double epsilon, const LayerNormPrelude& prelude = {},
                         bool follows_autocast = false);

/// The step between two halves of a pre-norm model: `stream` is dropout(x + bias) + residual, in at
/// least fp32, and `for_products` is its layer_norm(), in the type of x.
Forked add_layer_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& shift,
                      double epsilon, const LayerNormPrelude& prelude);

}  // namespace tactus::ops
