#include "tactus/nn/projection.h"

#include "tactus/ops/activation.h"

namespace tactus::nn {

Projection::Projection(const Scope& scope, std::int64_t width, const ProjectionOptions& options)
    : dense_(options.dense.empty()
                 ? nullptr
                 : scope.with_deviation(options.deviation.value_or(scope.initializer().deviation))
                       .linear(options.dense, width, width, options.has_bias)),
      activation_(options.activation),
      norm_(scope.norm(options.norm_path, width, options.norm)) {}

at::Tensor Projection::forward(const at::Tensor& x) const {
  const at::Tensor projected = dense_ ? activated(x) : x;
  return norm_ ? norm_->forward(projected) : projected;
}

at::Tensor Projection::activated(const at::Tensor& x) const {
  if (activation_ == Activation::Tanh) return dense_->forward(x).tanh();
  if (activation_ == Activation::Relu) return dense_->forward(x).relu();
  const Product product = dense_->product(x);
  return ops::bias_gelu(product.values, product.bias);
}

}  // namespace tactus::nn
