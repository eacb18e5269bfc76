#include "tactus/nn/convolution.h"

#include <cmath>

#include "tactus/ops/convolution.h"

namespace tactus::nn {

Convolution::Convolution(const Shape& shape, const Initializer& initializer) : shape_(shape) {
  const std::int64_t taps = shape.side * shape.side;
  Initializer own = initializer;
  own.deviation = std::sqrt(2 / static_cast<double>(shape.out * taps));
  own.is_deferred = false;
  weight_ = register_parameter("weight", own.matrix(shape.out, shape.in * taps)
                                             .view({shape.out, shape.in, shape.side, shape.side})
                                             .clone());
}

at::Tensor Convolution::forward(const at::Tensor& x) const {
  return ops::convolve(x, weight_, shape_.stride);
}

at::Tensor BatchNorm::normalize(const at::Tensor& x, const ops::BatchNormEpilogue& epilogue) const {
  if (is_training()) num_batches_tracked.add_(1);
  return ops::batch_norm(x,
                         {weight, bias, running_mean, running_var, is_training(),
                          options.momentum().value_or(0), options.eps()},
                         epilogue);
}

}  // namespace tactus::nn
