#include "tactus/nn/linear.h"

#include <ATen/ATen.h>

#include <array>
#include <cmath>
#include <utility>

#include "distributed/tensor_parallel.h"
#include "ops/fetched_linear.h"
#include "ops/low_rank.h"
#include "tactus/ops/linear.h"
#include "weights/lazy_tensor.h"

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
    : in_(in),
      out_(out),
      layout_(layout),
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
  const Linear& first = *stack.front();
  if (first.split_ == Split::None) return multiply_own(stack, x, adds_bias);
  if (first.split_ == Split::Outputs) return multiply_own(stack, first.group_->enter(x), adds_bias);
  const at::Tensor sum = first.group_->sum(multiply_own(stack, x, false));
  return adds_bias && first.bias_.defined() ? sum + first.bias_.to(sum.dtype()) : sum;
}

at::Tensor Linear::multiply_own(std::span<const Linear* const> stack, const at::Tensor& x,
                                bool adds_bias) {
  const Linear& first = *stack.front();
  if (first.fetch_) first.fetch_();
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> biases;
  std::vector<ops::LowRankUpdate> updates;
  std::int64_t column = 0;
  for (const Linear* const linear : stack) {
    weights.push_back(first.fetch_ ? linear->weight_ : linear->matrix());
    if (adds_bias && linear->bias_.defined()) biases.push_back(linear->bias_);
    if (linear->has_adapter()) {
      updates.push_back({linear->lora_a_, linear->lora_b_, linear->lora_scale_, column});
    }
    column += linear->weight_.size(linear->output_dimension());
  }
  return ops::add_low_rank(
      first.fetch_
          ? ops::fetched_linear(x, weights, biases, first.output_dimension() == 1, first.fetch_)
          : ops::stacked_linear(x, weights, biases),
      x, updates);
}

void Linear::split_outputs(const TensorGroup& group, const std::vector<std::int64_t>& sections) {
  split_ = Split::Outputs;
  group_ = group;
  group->split(weight_, output_dimension(), sections);
  if (bias_.defined()) group->split(bias_, 0, sections);
  if (!has_adapter()) return;
  group->note_partial_gradient(lora_a_);
  group->split(lora_b_, 0, sections);
}

void Linear::split_inputs(const TensorGroup& group) {
  split_ = Split::Inputs;
  group_ = group;
  group->split(weight_, 1 - output_dimension(), {in_});
  if (!has_adapter()) return;
  group->split(lora_a_, 1, {in_});
  group->note_partial_gradient(lora_b_);
}

at::Tensor Linear::fetch_weight_with(std::function<void()> fetch) {
  fetch_ = std::move(fetch);
  return weight_;
}

void Linear::freeze(Narrowing narrowing) {
  freeze_weight(weight_, narrowing);
  // No optimizer needs it contiguous any more, and products of a few rows read it by outputs.
  if (layout_ == WeightLayout::InByOut && !detail::is_lazy(weight_)) {
    weight_.set_data(weight_.t().contiguous().t());
  }
  if (bias_.defined()) bias_.set_requires_grad(false);
}

void Linear::add_adapter(std::int64_t rank, double scale) {
  const auto add = [this](const char* name, const at::Tensor& weight) {
    return register_module(name, std::make_shared<torch::nn::Module>())
        ->register_parameter("weight", weight);
  };
  // As torch.nn.Linear draws its weights.
  const double bound = 1 / std::sqrt(in_features());
  const c10::Device device = detail::is_lazy(weight_) ? c10::kCPU : weight_.device();
  lora_a_ = add("lora_A", at::empty({rank, in_features()}, device).uniform_(-bound, bound));
  lora_b_ = add("lora_B", at::zeros({out_features(), rank}, device));
  lora_scale_ = scale;
}

void Linear::set_constant(double value) {
  detail::copy_values(weight_, at::zeros({}).expand(weight_.sizes()));
  bias_.detach().fill_(value);
}

}  // namespace tactus::nn
