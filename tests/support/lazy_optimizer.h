#pragma once

#include <ATen/ATen.h>

#include "tactus/optim/optimizer.h"

namespace tactus::test {

/// Momentum that begins as a parameter's first gradient, and so cannot be made before that.
class LazyMomentum : public Optimizer {
 public:
  void attach(const TensorMap& parameters) override { parameters_ = parameters; }
  void step(double lr_factor, double gradient_scale) override {
    for (const auto& [name, parameter] : parameters_) {
      if (!parameter.grad().defined()) continue;
      const at::Tensor gradient = parameter.grad() * gradient_scale;
      at::Tensor& mean = state_[name + ".mean"];
      mean = mean.defined() ? mean.lerp(gradient, 0.3) : gradient;
      parameter.detach().sub_(mean, learning_rate() * lr_factor);
    }
  }
  double learning_rate() const override { return 0.02; }
  TensorMap state() const override { return state_; }

 protected:
  TensorMap parameters_, state_;
};

}  // namespace tactus::test
