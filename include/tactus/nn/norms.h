#pragma once

#include <torch/nn/module.h>

#include "tactus/nn/initializer.h"
#include "tactus/ops/layer_norm.h"

namespace tactus::nn {

/// The options of a LayerNorm or an RmsNorm.
struct NormOptions {
  double epsilon = 1e-5;
  bool has_bias = true;
  /// RMSNorm, which has no bias and does not subtract the mean.
  bool is_rms = false;
};

/// Normalizes each token's vector.
class Norm : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const = 0;
  at::Tensor forward(const at::Tensor& x) const { return forward(x, {}); }
  /// For a post-norm block, where the result goes both into the residual stream and into a matmul.
  virtual ops::Forked fork(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const;
  /// For a pre-norm block, where the stream is the sum and only the matmul gets its norm.
  virtual ops::Forked fork_sum(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const;
};

/// Like `torch.nn.LayerNorm`, on a fused kernel.
class LayerNorm : public Norm {
 public:
  explicit LayerNorm(std::int64_t width, const NormOptions& options = {},
                     const Initializer& initializer = {});

  using Norm::forward;
  at::Tensor forward(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const override;
  ops::Forked fork(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const override;
  ops::Forked fork_sum(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const override;
  /// Its results are then in the precision of autocast, and not in fp32.
  void follow_autocast() { follows_autocast_ = true; }

 private:
  /// The fused operation always adds one.
  at::Tensor shift() const;

  at::Tensor weight_, bias_;
  double epsilon_;
  bool follows_autocast_ = false;
};

/// Like `torch.nn.RMSNorm`, on a fused kernel.
class RmsNorm : public Norm {
 public:
  RmsNorm(std::int64_t width, double epsilon, const Initializer& initializer = {});

  using Norm::forward;
  at::Tensor forward(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const override;
  ops::Forked fork_sum(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const override;

  const at::Tensor& weight() const { return weight_; }

 private:
  at::Tensor weight_;
  double epsilon_;
};

}  // namespace tactus::nn
