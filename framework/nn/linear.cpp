#include "tactus/nn/linear.h"

#include <ATen/ATen.h>

#include <array>
#include <cmath>

#include "tactus/ops/linear.h"
#include "tactus/ops/low_rank.h"

namespace tactus::nn {

namespace {

std::vector<const Linear*> pointers_to(Linear::Stack stack) {
  std::vector<const Linear*> pointers;
  for (const auto& linear : stack) pointers.push_back(linear.get());
  return pointers;
}

}  // namespace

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
  std::vector<ops::LowRankUpdate> updates;
  std::int64_t column = 0;
  for (const Linear* const linear : stack) {
    weights.push_back(linear->matrix());
    if (adds_bias && linear->bias_.defined()) biases.push_back(linear->bias_);
    if (linear->has_adapter()) {
      updates.push_back({linear->lora_a_, linear->lora_b_, linear->lora_scale_, column});
    }
    column += linear->out_features();
  }
  return ops::add_low_rank(ops::stacked_linear(x, weights, biases), x, updates);
}

void Linear::freeze(Narrowing narrowing) {
  freeze_weight(weight_, narrowing);
  // No optimizer needs it contiguous any more, and products of a few rows read it by outputs.
  if (layout_ == WeightLayout::InByOut) weight_.set_data(weight_.t().contiguous().t());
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

}  // namespace tactus::nn
