#include "tactus/optim/gradients.h"

#include <cmath>

#include "tactus/ops/adamw.h"

namespace tactus {

Gradients::Gradients(const TensorMap& parameters) {
  for (const auto& [name, parameter] : parameters) parameters_.push_back(parameter);
}

double Gradients::norm() const {
  double squares = 0;
  for (const at::Tensor& parameter : parameters_) {
    if (parameter.grad().defined()) squares += ops::sum_of_squares(parameter.grad());
  }
  return std::sqrt(squares) * std::abs(scale_);
}

void Gradients::clear() {
  for (const at::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
  scale_ = 1;
}

}  // namespace tactus
