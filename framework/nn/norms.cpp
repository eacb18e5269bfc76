#include "tactus/nn/norms.h"

#include <ATen/ATen.h>

#include "tactus/ops/rms_norm.h"

namespace tactus::nn {

ops::Forked Norm::fork(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  const at::Tensor out = forward(x, prelude);
  return {out, out};
}

ops::Forked Norm::fork_sum(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  const at::Tensor sum = prelude.applied_to(x);
  return {sum, forward(sum)};
}

LayerNorm::LayerNorm(std::int64_t width, const NormOptions& options, const Initializer& initializer)
    : weight_(register_parameter("weight", at::ones({width}, initializer.device))),
      epsilon_(options.epsilon) {
  if (options.has_bias) bias_ = register_parameter("bias", at::zeros({width}, initializer.device));
}

at::Tensor LayerNorm::forward(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  return ops::layer_norm(x, weight_, shift(), epsilon_, prelude, follows_autocast_);
}

ops::Forked LayerNorm::fork(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  return ops::forked_layer_norm(x, weight_, shift(), epsilon_, prelude, follows_autocast_);
}

ops::Forked LayerNorm::fork_sum(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  return ops::add_layer_norm(x, weight_, shift(), epsilon_, prelude);
}

at::Tensor LayerNorm::shift() const { return bias_.defined() ? bias_ : at::zeros_like(weight_); }

RmsNorm::RmsNorm(std::int64_t width, double epsilon, const Initializer& initializer)
    : weight_(register_parameter("weight", at::ones({width}, initializer.device))),
      epsilon_(epsilon) {}

at::Tensor RmsNorm::forward(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  return ops::rms_norm(prelude.applied_to(x), weight_, epsilon_);
}

ops::Forked RmsNorm::fork_sum(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  const at::Tensor added = ops::LayerNormPrelude{prelude.bias, prelude.dropout}.applied_to(x);
  return ops::add_rms_norm(added, prelude.residual, weight_, epsilon_);
}

}  // namespace tactus::nn
