#pragma once

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>

/// An ordinary LibTorch module, which knows nothing of Tactus.
class Network : public torch::nn::Module {
 public:
  explicit Network(std::int64_t classes)
      : conv1_(register_module("conv1", torch::nn::Conv2d(1, 16, 3))),
        norm1_(register_module("norm1", torch::nn::BatchNorm2d(16))),
        conv2_(register_module("conv2", torch::nn::Conv2d(16, 32, 3))),
        norm2_(register_module("norm2", torch::nn::BatchNorm2d(32))),
        dropout_(register_module("dropout", torch::nn::Dropout(0.2))),
        head_(register_module("head", torch::nn::Linear(32, classes))) {}

  torch::Tensor forward(torch::Tensor x) {
    x = torch::max_pool2d(norm1_(conv1_(x)).relu(), 2);
    x = norm2_(conv2_(x)).relu();
    return head_(dropout_(x.amax({2, 3})));
  }

 private:
  torch::nn::Conv2d conv1_;
  torch::nn::BatchNorm2d norm1_;
  torch::nn::Conv2d conv2_;
  torch::nn::BatchNorm2d norm2_;
  torch::nn::Dropout dropout_;
  torch::nn::Linear head_;
};
