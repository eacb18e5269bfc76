#include "tactus/optim/gradients.h"

#include <ATen/core/grad_mode.h>

#include <cmath>

#include "tactus/ops/adamw.h"

namespace tactus {

double Gradients::norm_of(const TensorMap& parameters) const {
  double squares = 0;
  for (const auto& [name, parameter] : parameters) {
    if (parameter.grad().defined()) squares += ops::sum_of_squares(parameter.grad());
  }
  return std::sqrt(squares) * std::abs(scale_);
}

void Gradients::edit(const Edit& edit) {
  const at::NoGradGuard no_gradients;
  for (const auto& [name, parameter] : parameters_) {
    if (!parameter.grad().defined()) continue;
    if (scale_ != 1) parameter.grad().mul_(scale_);
    edit(parameter, parameter.grad());
  }
  scale_ = 1;
}

void Gradients::clear() {
  for (const auto& [name, parameter] : parameters_) parameter.mutable_grad().reset();
  scale_ = 1;
}

}  // namespace tactus
