#include "optim/lazy_state.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <utility>

#include "tactus/core/errors.h"
#include "tactus/optim/parameter_groups.h"
#include "tactus/weights/weight_matching.h"

namespace tactus::detail {
namespace {

bool may_be_lazy(const Optimizer& optimizer) {
  return !optimizer.can_load_state() &&
         dynamic_cast<const GroupedOptimizer*>(&optimizer) == nullptr;
}

// State that is not named after its parameter may be of any.
TensorMap owners_of_state(const std::vector<std::string>& names, const TensorMap& parameters) {
  TensorMap owners;
  for (const std::string& name : names) {
    const auto owner = parameters.find(name.substr(0, name.rfind('.')));
    if (owner != parameters.end()) owners.insert(*owner);
  }
  if (!owners.empty()) return owners;
  for (const auto& [name, parameter] : parameters) {
    if (parameter.requires_grad()) owners[name] = parameter;
  }
  return owners;
}

[[noreturn]] void refuse_state(const std::string& name, std::string_view fault) {
  throw InputError(std::format(
      "\"{}\" of the optimizer's state() {}, so this run could not be resumed; give the optimizer "
      "can_load_state() and load_state()",
      name, fault));
}

}  // namespace

void make_lazy_state(Optimizer& optimizer, const TensorMap& parameters, const TensorMap& stored) {
  if (!may_be_lazy(optimizer)) return;
  const std::vector<std::string> lacking = compare_weights(optimizer.state(), stored).unexpected;
  if (lacking.empty()) return;

  const TensorMap owners = owners_of_state(lacking, parameters);
  const TensorMap weights = detached_copy(parameters);
  const TensorMap state = detached_copy(optimizer.state());
  for (const auto& [name, parameter] : parameters) {
    parameter.mutable_grad() = owners.contains(name) ? at::ones_like(parameter) : at::Tensor();
  }
  optimizer.step(/*lr_factor=*/1, /*gradient_scale=*/1);
  for (const auto& [name, parameter] : parameters) parameter.mutable_grad().reset();
  copy_weights(parameters, weights);
  copy_weights(optimizer.state(), state);
}

LazyStateCheck::LazyStateCheck(const Optimizer& optimizer, TensorMap parameters)
    : optimizer_(may_be_lazy(optimizer) ? &optimizer : nullptr), waiting_(std::move(parameters)) {}

void LazyStateCheck::after_step() {
  if (optimizer_ == nullptr) return;
  const bool is_first_of_any =
      std::erase_if(waiting_, [](const auto& entry) { return entry.second.grad().defined(); }) > 0;
  if (!is_first_of_any && !has_begun_) return;
  has_begun_ = true;
  const TensorMap state = optimizer_->state();
  if (is_first_of_any) {
    shapes_.clear();
    for (const auto& [name, tensor] : optimizer_->state()) {
      if (tensor.numel() > 0 && !tensor.is_alias_of(state.at(name))) {
        refuse_state(name, "is a copy");
      }
      shapes_[name] = tensor.sizes().vec();
    }
  }
  for (const auto& [name, tensor] : state) {
    const auto shape = shapes_.find(name);
    if (shape == shapes_.end()) refuse_state(name, "was made after its parameter's first step");
    if (tensor.sizes() != shape->second) refuse_state(name, "has changed its shape");
  }
  for (const auto& [name, shape] : shapes_) {
    if (!state.contains(name)) refuse_state(name, "has gone");
  }
}

}  // namespace tactus::detail
