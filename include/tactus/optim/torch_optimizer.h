#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tactus/optim/optimizer.h"

namespace torch::optim {
class Optimizer;
}

namespace tactus {

/// Trains with an optimizer of `torch::optim`, or with a subclass of your own. The schedule
/// multiplies each group's rate, and checkpoints carry what its save() writes, but for its options.
class TorchOptimizer final : public Optimizer {
 public:
  /// Makes a new optimizer of just these tensors, which are on the run's device. It may be called
  /// several times.
  using Factory = std::function<std::shared_ptr<torch::optim::Optimizer>(const TensorMap&)>;

  explicit TorchOptimizer(Factory factory) : factory_(std::move(factory)) {}

  /// An InputError for LBFGS, for a trainable parameter in no group, and for a subclass that does
  /// not go on exactly after save() and load(), which is tried on copies of the parameters.
  void attach(const TensorMap& parameters) override;
  void step(double lr_factor, double gradient_scale) override;
  /// That of the first group.
  double learning_rate() const override;
  std::vector<OptimizerGroup> describe_groups() const override;

  TensorMap state() const override;
  bool can_load_state() const override { return true; }
  void load_state(const TensorMap& stored) override;

 private:
  Factory factory_;
  TensorMap parameters_;
  std::shared_ptr<torch::optim::Optimizer> optimizer_;
};

/// The parameters whose names match any of `patterns` and none of `except`, for a parameter group.
/// A pattern that matches nothing is an InputError.
std::vector<at::Tensor> parameters_matching(const TensorMap& parameters,
                                            const std::vector<std::string>& patterns,
                                            const std::vector<std::string>& except = {});

/// One group of all parameters: `torch_optimizer<torch::optim::Adam>(AdamOptions(1e-3))`.
template <class T, class... Arguments>
std::shared_ptr<TorchOptimizer> torch_optimizer(const Arguments&... arguments) {
  return std::make_shared<TorchOptimizer>([arguments...](const TensorMap& parameters) {
    return std::make_shared<T>(parameters_matching(parameters, {"*"}), arguments...);
  });
}

}  // namespace tactus
