#include "tactus/optim/torch_optimizer.h"

#include <ATen/ATen.h>
#include <c10/util/Type.h>
#include <torch/optim/lbfgs.h>

#include <algorithm>
#include <format>
#include <map>
#include <utility>

#include "core/strings.h"
#include "ops/generator.h"
#include "optim/parameter_patterns.h"
#include "optim/torch_archive.h"
#include "tactus/core/errors.h"
#include "tactus/weights/weight_matching.h"

namespace tactus {
namespace {

std::string type_name_of(const torch::optim::Optimizer& optimizer) {
  return c10::demangle(typeid(optimizer).name());
}

std::vector<OptimizerGroup> groups_of(const torch::optim::Optimizer& optimizer,
                                      const TensorMap& parameters) {
  std::map<const void*, std::string> names;
  for (const auto& [name, parameter] : parameters) names[parameter.unsafeGetTensorImpl()] = name;
  std::vector<OptimizerGroup> groups;
  for (const torch::optim::OptimizerParamGroup& group : optimizer.param_groups()) {
    groups.push_back({.learning_rate = group.options().get_lr()});
    for (const at::Tensor& parameter : group.params()) {
      const auto name = names.extract(parameter.unsafeGetTensorImpl());
      if (name.empty()) {
        throw InputError(type_name_of(optimizer) +
                         " has a tensor twice, or one that its factory was not given");
      }
      groups.back().parameters.push_back(name.mapped());
    }
  }
  for (const auto& [address, name] : names) {
    if (!parameters.at(name).requires_grad()) continue;
    throw InputError(std::format("{} is in no group of {}; add it to one, or freeze it", name,
                                 type_name_of(optimizer)));
  }
  return groups;
}

std::shared_ptr<torch::optim::Optimizer> make_torch_optimizer(
    const TorchOptimizer::Factory& factory, const TensorMap& parameters) {
  std::shared_ptr<torch::optim::Optimizer> optimizer = factory ? factory(parameters) : nullptr;
  if (!optimizer || groups_of(*optimizer, parameters).empty()) {
    throw InputError("the factory of a TorchOptimizer must make an optimizer of its parameters");
  }
  if (dynamic_cast<const torch::optim::LBFGS*>(optimizer.get()) != nullptr) {
    throw InputError(
        "torch::optim::LBFGS computes the loss several times in a step, and the Trainer computes "
        "it once; use another optimizer");
  }
  return optimizer;
}

// A run in miniature, on copies of the parameters and with made-up gradients.
class Rehearsal {
 public:
  Rehearsal(const TorchOptimizer::Factory& factory, const TensorMap& parameters) {
    for (const auto& [name, parameter] : parameters) {
      copies_[name] = parameter.detach().clone().set_requires_grad(parameter.requires_grad());
    }
    optimizer_ = make_torch_optimizer(factory, copies_);
  }

  const TensorMap& parameters() const { return copies_; }
  TensorMap state() const {
    return detail::detached_copy(detail::archived_state(*optimizer_, copies_));
  }
  void load(const TensorMap& state) { detail::load_archived_state(*optimizer_, copies_, state); }

  /// The same number gives the same gradients, and the generator stays as it was.
  void step(std::uint64_t number) {
    const c10::Device device = copies_.begin()->second.device();
    const ops::GeneratorScope generator(device);
    ops::seed_generator(device, number);
    for (const auto& [name, copy] : copies_) {
      if (copy.requires_grad()) copy.mutable_grad() = at::randn_like(copy);
    }
    optimizer_->step();
    optimizer_->zero_grad();
  }

 private:
  TensorMap copies_;
  std::shared_ptr<torch::optim::Optimizer> optimizer_;
};

// LibTorch lets a subclass leave out save() and load(), or some of its state, without a word.
// Returns that state.
TensorMap rehearse_resuming(const TorchOptimizer::Factory& factory, const TensorMap& parameters) {
  Rehearsal unbroken(factory, parameters);
  unbroken.step(1);
  unbroken.step(2);
  TensorMap state = unbroken.state();
  Rehearsal resumed(factory, unbroken.parameters());
  resumed.load(state);
  unbroken.step(3);
  resumed.step(3);
  for (const auto& [name, expected] : unbroken.parameters()) {
    if (resumed.parameters().at(name).allclose(expected, 0, 0, /*equal_nan=*/true)) continue;
    throw InputError(std::format(
        "after save() and load() it moves {} otherwise than without, so they must leave out some "
        "of its state",
        name));
  }
  return state;
}

// Each process would store its own tensors under the same name.
void check_state_can_be_shared(const TensorMap& state, const TensorMap& parameters) {
  const auto is_anothers = [](const auto& entry) { return entry.second.numel() == 0; };
  if (std::ranges::none_of(parameters, is_anothers)) return;
  for (const auto& [name, tensor] : state) {
    if (tensor.numel() <= 1 || parameters.contains(name.substr(0, name.rfind('.')))) continue;
    throw InputError(
        std::format("it keeps \"{}\" outside of its state(), which distributed.zero_stage 1 and 2 "
                    "cannot divide "
                    "among processes; use stage 0",
                    name));
  }
}

}  // namespace

std::vector<at::Tensor> parameters_matching(const TensorMap& parameters,
                                            const std::vector<std::string>& patterns,
                                            const std::vector<std::string>& except) {
  detail::check_each_matches(patterns, parameters, "parameters_matching");
  detail::check_each_matches(except, parameters, "parameters_matching");
  std::vector<at::Tensor> found;
  for (const auto& [name, parameter] : parameters) {
    if (detail::matches_any(patterns, name) && !detail::matches_any(except, name)) {
      found.push_back(parameter);
    }
  }
  return found;
}

void TorchOptimizer::attach(const TensorMap& parameters) {
  parameters_ = parameters;
  optimizer_ = make_torch_optimizer(factory_, parameters_);
  const std::string type = type_name_of(*optimizer_);
  if (type.starts_with("torch::optim::")) return;
  try {
    check_state_can_be_shared(rehearse_resuming(factory_, parameters_), parameters_);
  } catch (const std::exception&) {
    throw InputError(
        std::format("a run with {} could not be resumed: {}", type, detail::message_of()));
  }
}

void TorchOptimizer::step(double lr_factor, double gradient_scale) {
  // Both are put back, since the Trainer goes on multiplying the originals.
  std::vector<double> rates;
  for (torch::optim::OptimizerParamGroup& group : optimizer_->param_groups()) {
    group.options().set_lr(rates.emplace_back(group.options().get_lr()) * lr_factor);
  }
  std::vector<std::pair<at::Tensor, at::Tensor>> unscaled;
  for (const auto& [name, parameter] : parameters_) {
    if (gradient_scale == 1 || !parameter.grad().defined()) continue;
    unscaled.emplace_back(parameter, parameter.grad());
    parameter.mutable_grad() = parameter.grad() * gradient_scale;
  }

  optimizer_->step();

  for (const auto& [parameter, gradient] : unscaled) parameter.mutable_grad() = gradient;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    optimizer_->param_groups()[i].options().set_lr(rates[i]);
  }
}

double TorchOptimizer::learning_rate() const {
  return optimizer_ ? optimizer_->param_groups().front().options().get_lr() : 0;
}

std::vector<OptimizerGroup> TorchOptimizer::describe_groups() const {
  return optimizer_ ? groups_of(*optimizer_, parameters_) : std::vector<OptimizerGroup>();
}

TensorMap TorchOptimizer::state() const {
  return optimizer_ ? detail::archived_state(*optimizer_, parameters_) : TensorMap();
}

void TorchOptimizer::load_state(const TensorMap& stored) {
  // A new one, since load() keeps whatever state the archive does not have.
  std::shared_ptr<torch::optim::Optimizer> loaded = make_torch_optimizer(factory_, parameters_);
  try {
    detail::load_archived_state(*loaded, parameters_, stored);
  } catch (const c10::Error&) {
    throw InputError(
        std::format("it is not the state of {} ({})", type_name_of(*loaded), detail::message_of()));
  }
  optimizer_ = std::move(loaded);
}

}  // namespace tactus
