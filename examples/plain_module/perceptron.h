#pragma once

#include <torch/nn/modules/linear.h>

/// An ordinary LibTorch module, which knows nothing of Tactus.
class Perceptron : public torch::nn::Module {
 public:
  Perceptron(std::int64_t inputs, std::int64_t width, std::int64_t classes)
      : first_(register_module("first", torch::nn::Linear(inputs, width))),
        second_(register_module("second", torch::nn::Linear(width, width))),
        last_(register_module("last", torch::nn::Linear(width, classes))) {}

  at::Tensor forward(const at::Tensor& x) { return last_(second_(first_(x).relu()).relu()); }

 private:
  torch::nn::Linear first_, second_, last_;
};
