#include "tactus/nn/linear.h"

#include <ATen/ATen.h>

#include <array>

#include "distributed/tensor_parallel.h"

namespace tactus::nn {
namespace {

std::vector<const Weight*> weights_in(Linear::Stack stack) {
  std::vector<const Weight*> weights;
  for (const auto& linear : stack) weights.push_back(&linear->weight());
  return weights;
}

}  // namespace

Linear::Linear(std::int64_t in, std::int64_t out, bool has_bias, const Initializer& initializer,
               WeightLayout layout)
    : weight_(*this,
              layout == WeightLayout::OutByIn ? initializer.matrix(out, in)
                                              : initializer.matrix(in, out),
              layout) {
  if (has_bias) bias_ = register_parameter("bias", at::zeros({out}, initializer.device));
}

at::Tensor Linear::forward(const at::Tensor& x) const {
  return Weight::multiply(std::array{&weight_}, x,
                          bias_.defined() ? at::TensorList(bias_) : at::TensorList());
}

Product Linear::product(const at::Tensor& x) const {
  return {Weight::multiply(std::array{&weight_}, x, {}), bias_};
}

at::Tensor Linear::forward(Stack stack, const at::Tensor& x) {
  return Weight::multiply(weights_in(stack), x, biases_of(stack));
}

Product Linear::product(Stack stack, const at::Tensor& x) {
  if (stack.size() == 1) return stack[0]->product(x);
  const std::vector<at::Tensor> biases = biases_of(stack);
  return {Weight::multiply(weights_in(stack), x, {}),
          biases.empty() ? at::Tensor() : at::cat(biases)};
}

std::vector<at::Tensor> Linear::biases_of(Stack stack) {
  std::vector<at::Tensor> biases;
  for (const auto& linear : stack) {
    if (linear->bias_.defined()) biases.push_back(linear->bias_);
  }
  return biases;
}

void Linear::set_constant(double value) {
  weight_.clear();
  bias_.detach().fill_(value);
}

void Linear::split_outputs(const TensorGroup& group, const std::vector<std::int64_t>& sections) {
  weight_.split_outputs(group, sections);
  if (bias_.defined()) group->split(bias_, 0, sections);
}

}  // namespace tactus::nn
