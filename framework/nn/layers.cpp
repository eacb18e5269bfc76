#include "tactus/nn/layers.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

#include "tactus/ops/linear.h"

namespace tactus::nn {
namespace {

std::vector<at::Tensor> defined_in(Linear::Stack stack, at::Tensor Linear::* member) {
  std::vector<at::Tensor> tensors;
  for (const auto& linear : stack) {
    if (((*linear).*member).defined()) tensors.push_back((*linear).*member);
  }
  return tensors;
}

// The fused operations always add a vector.
at::Tensor or_zeros(const at::Tensor& bias, const at::Tensor& weight) {
  return bias.defined() ? bias : at::zeros({weight.size(0)}, weight.options());
}

}  // namespace

at::Tensor Initializer::matrix(std::int64_t rows, std::int64_t columns) const {
  at::Tensor values = at::empty({rows, columns}, device);
  if (device == c10::kMeta) return values;
  if (!cutoff) return values.normal_(0, deviation);
  const double bound = std::erf(*cutoff / std::numbers::sqrt2);
  return values.uniform_(-bound, bound).erfinv_().mul_(deviation * std::numbers::sqrt2);
}

Linear::Linear(std::int64_t in, std::int64_t out, bool has_bias, const Initializer& initializer)
    : weight_(register_parameter("weight", initializer.matrix(out, in))) {
  if (has_bias) bias_ = register_parameter("bias", at::zeros({out}, initializer.device));
}

at::Tensor Linear::forward(const at::Tensor& x) const { return ops::linear(x, weight_, bias_); }

Product Linear::product(const at::Tensor& x) const { return {ops::linear(x, weight_), bias_}; }

at::Tensor Linear::forward(Stack stack, const at::Tensor& x) {
  if (stack.size() == 1) return stack[0]->forward(x);
  return ops::stacked_linear(x, defined_in(stack, &Linear::weight_),
                             defined_in(stack, &Linear::bias_));
}

Product Linear::product(Stack stack, const at::Tensor& x) {
  if (stack.size() == 1) return stack[0]->product(x);
  const std::vector<at::Tensor> biases = defined_in(stack, &Linear::bias_);
  return {ops::stacked_linear(x, defined_in(stack, &Linear::weight_)),
          biases.empty() ? at::Tensor() : at::cat(biases)};
}

void Linear::set_constant(double value) {
  weight_.detach().zero_();
  bias_.detach().fill_(value);
}

LayerNorm::LayerNorm(std::int64_t width, const NormOptions& options, const Initializer& initializer)
    : weight_(register_parameter("weight", at::ones({width}, initializer.device))),
      epsilon_(options.epsilon) {
  if (options.has_bias) bias_ = register_parameter("bias", at::zeros({width}, initializer.device));
}

at::Tensor LayerNorm::forward(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  return ops::layer_norm(x, weight_, or_zeros(bias_, weight_), epsilon_, prelude,
                         follows_autocast_);
}

ops::Forked LayerNorm::fork(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const {
  return ops::forked_layer_norm(x, weight_, or_zeros(bias_, weight_), epsilon_, prelude,
                                follows_autocast_);
}

Embedding::Embedding(std::int64_t rows, std::int64_t width, std::optional<std::int64_t> padding,
                     const Initializer& initializer)
    : weight_(register_parameter("weight", initializer.matrix(rows, width))),
      padding_(padding.value_or(-1)) {
  if (padding) weight_.detach()[*padding].zero_();
}

at::Tensor Embedding::forward(const at::Tensor& ids) const {
  return at::embedding(weight_, ids, padding_);
}

at::Tensor Embedding::logits(const at::Tensor& x, const at::Tensor& bias) const {
  return ops::linear(x, weight_, bias);
}

ops::CrossEntropy Embedding::cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                           const at::Tensor& targets, double smoothing,
                                           const at::Tensor& row_weights) const {
  return ops::linear_cross_entropy(x, weight_, or_zeros(bias, weight_), targets, smoothing,
                                   row_weights);
}

}  // namespace tactus::nn
