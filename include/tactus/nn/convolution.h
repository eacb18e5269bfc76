#pragma once

#include <torch/nn/modules/batchnorm.h>

#include "tactus/nn/initializer.h"
#include "tactus/ops/batch_norm.h"

// The layers of a convolutional network, on [samples, channels, height, width].
namespace tactus::nn {

/// A square convolution without a bias, which keeps an image's size but for its stride.
class Convolution : public torch::nn::Module {
 public:
  /// The channels in and out, the kernel's side and the stride.
  struct Shape {
    std::int64_t in, out, side;
    std::int64_t stride = 1;
  };

  /// New weights have the deviation of He et al. (2015), and not the initializer's.
  explicit Convolution(const Shape& shape, const Initializer& initializer = {});

  at::Tensor forward(const at::Tensor& x) const;

  const Shape& shape() const { return shape_; }

 private:
  Shape shape_;
  at::Tensor weight_;
};

/// LibTorch's BatchNorm2d, which can also take the sum and the ReLU after it into one kernel.
class BatchNorm : public torch::nn::BatchNorm2dImpl {
 public:
  explicit BatchNorm(std::int64_t channels) : torch::nn::BatchNorm2dImpl(channels) {}

  at::Tensor normalize(const at::Tensor& x, const ops::BatchNormEpilogue& epilogue = {}) const;
};

}  // namespace tactus::nn
