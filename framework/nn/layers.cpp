#include "tactus/nn/layers.h"

#include <ATen/ATen.h>

#include <array>
#include <cmath>
#include <numbers>

#include "tactus/ops/autocast.h"
#include "tactus/ops/linear.h"

namespace tactus::nn {
namespace {

std::vector<const Linear*> pointers_to(Linear::Stack stack) {
  std::vector<const Linear*> pointers;
  for (const auto& linear : stack) pointers.push_back(linear.get());
  return pointers;
}

void freeze_weight(const at::Tensor& weight, Narrowing narrowing) {
  weight.set_requires_grad(false);
  if (narrowing == Narrowing::Never) return;
  const at::Tensor narrow = weight.to(at::kBFloat16);
  if (narrowing == Narrowing::Always || narrow.to(weight.dtype()).equal(weight))
    weight.set_data(narrow);
}

// The fused operations always add a vector.
at::Tensor or_zeros(const at::Tensor& bias, const at::Tensor& weight) {
  return bias.defined() ? bias : ops::widened(weight.new_zeros({weight.size(0)}));
}

}  // namespace

at::Tensor Initializer::matrix(std::int64_t rows, std::int64_t columns) const {
  at::Tensor values = at::empty({rows, columns}, device);
  if (device == c10::kMeta) return values;
  if (!cutoff) return values.normal_(0, deviation);
  const double bound = std::erf(*cutoff / std::numbers::sqrt2);
  return values.uniform_(-bound, bound).erfinv_().mul_(deviation * std::numbers::sqrt2);
}

Linear::Linear(std::int64_t in, std::int64_t out, bool has_bias, const Initializer& initializer,
               WeightLayout layout)
    : layout_(layout),
      weight_(register_parameter("weight", layout == WeightLayout::OutByIn
                                               ? initializer.matrix(out, in)
                                               : initializer.matrix(in, out))) {
  if (has_bias) bias_ = register_parameter("bias", at::zeros({out}, initializer.device));
}

at::Tensor Linear::forward(const at::Tensor& x) const {
  return multiply(std::array{this}, x, true);
}

Product Linear::product(const at::Tensor& x) const {
  return {multiply(std::array{this}, x, false), bias_};
}

at::Tensor Linear::forward(Stack stack, const at::Tensor& x) {
  return multiply(pointers_to(stack), x, true);
}

Product Linear::product(Stack stack, const at::Tensor& x) {
  if (stack.size() == 1) return stack[0]->product(x);
  std::vector<at::Tensor> biases;
  for (const auto& linear : stack) {
    if (linear->bias_.defined()) biases.push_back(linear->bias_);
  }
  return {multiply(pointers_to(stack), x, false), biases.empty() ? at::Tensor() : at::cat(biases)};
}

at::Tensor Linear::multiply(std::span<const Linear* const> stack, const at::Tensor& x,
                            bool adds_bias) {
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> biases;
  for (const Linear* const linear : stack) {
    weights.push_back(ops::widened(linear->matrix()));
    if (linear->has_adapter())
      weights.back() = weights.back() + linear->lora_scale_ * linear->lora_b_.mm(linear->lora_a_);
    if (adds_bias && linear->bias_.defined()) biases.push_back(linear->bias_);
  }
  if (weights.size() == 1)
    return ops::linear(x, weights[0], biases.empty() ? at::Tensor() : biases[0]);
  return ops::stacked_linear(x, weights, biases);
}

void Linear::freeze(Narrowing narrowing) {
  freeze_weight(weight_, narrowing);
  if (bias_.defined()) bias_.set_requires_grad(false);
}

void Linear::add_adapter(std::int64_t rank, double scale) {
  const auto add = [this](const char* name, const at::Tensor& weight) {
    return register_module(name, std::make_shared<torch::nn::Module>())
        ->register_parameter("weight", weight);
  };
  // As torch.nn.Linear draws its weights.
  const double bound = 1 / std::sqrt(in_features());
  lora_a_ =
      add("lora_A", at::empty({rank, in_features()}, weight_.device()).uniform_(-bound, bound));
  lora_b_ = add("lora_B", at::zeros({out_features(), rank}, weight_.device()));
  lora_scale_ = scale;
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
  return ops::widened(at::embedding(weight_, ids, padding_));
}

at::Tensor Embedding::row(std::int64_t id) const { return ops::widened(weight_[id]); }

void Embedding::freeze(Narrowing narrowing) { freeze_weight(weight_, narrowing); }

at::Tensor Embedding::logits(const at::Tensor& x, const at::Tensor& bias) const {
  return ops::linear(x, ops::widened(weight_), bias);
}

ops::CrossEntropy Embedding::cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                           const at::Tensor& targets, double smoothing,
                                           const at::Tensor& row_weights) const {
  return ops::linear_cross_entropy(x, ops::widened(weight_), or_zeros(bias, weight_), targets,
                                   smoothing, row_weights);
}

}  // namespace tactus::nn
