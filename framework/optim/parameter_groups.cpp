#include "tactus/optim/parameter_groups.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <format>
#include <map>
#include <tuple>

#include "core/strings.h"
#include "distributed/partition.h"
#include "ops/stochastic_rounding.h"
#include "optim/parameter_patterns.h"
#include "tactus/core/errors.h"

namespace tactus {

void ParameterGroup::declare(OptionSet& options) {
  options.add("match", match, "Patterns of parameter names, such as `bert.embeddings.*`.")
      .required();
  options.add("lr", lr, "The group's learning rate.").at_least(0).by_default("the optimizer's");
  options.add("weight_decay", weight_decay, "The group's decay. It overrides `no_decay`.")
      .at_least(0)
      .by_default("the optimizer's");
}

namespace detail {

std::vector<std::string> usual_no_decay_patterns() {
  return {kNormsPattern,  "*bias",   "*LayerNorm*", "*layer_norm*",
          "*norm.weight", "*.gamma", "*.beta"};
}

void GroupedOptimizer::check_patterns(const TensorMap& parameters) const {
  std::vector<std::string> unclaimed;
  for (const auto& [name, parameter] : parameters) unclaimed.push_back(name);
  for (const ParameterGroup& group : groups_) {
    check_each_matches(group.match, parameters, "optimizer.groups");
    if (std::erase_if(unclaimed,
                      [&](const auto& name) { return matches_any(group.match, name); }) == 0) {
      throw InputError(
          std::format("optimizer.groups: earlier groups take all that \"{}\" matches; put it first",
                      join(group.match, ", ")));
    }
  }
  const std::vector<std::string> usual = usual_no_decay_patterns();
  for (const std::string& pattern : no_decay_) {
    if (std::ranges::find(usual, pattern) != usual.end()) continue;
    check_each_matches({pattern}, parameters, "optimizer.no_decay");
  }
}

void GroupedOptimizer::set_partition(const Partition& partition) {
  partition_ = std::make_shared<Partition>(partition);
}

void GroupedOptimizer::attach(const TensorMap& parameters) {
  check_patterns(parameters);
  if (!partition_) set_partition(Partition());
  slots_.clear();
  for (const auto& [name, parameter] : parameters) {
    slots_.push_back(
        {.name = name, .parameter = parameter, .state = initial_state(name, parameter)});
    assign_rates(slots_.back(), /*is_norm=*/false);
  }
}

void GroupedOptimizer::set_norms(const std::set<std::string>& parameters) {
  for (Slot& slot : slots_) assign_rates(slot, parameters.contains(slot.name));
}

void GroupedOptimizer::assign_rates(Slot& slot, bool is_norm) const {
  const auto found = std::ranges::find_if(
      groups_, [&](const ParameterGroup& each) { return matches_any(each.match, slot.name); });
  const ParameterGroup group = found != groups_.end() ? *found : ParameterGroup{};
  slot.matches_no_decay = matches_any(no_decay_, slot.name) ||
                          (is_norm && std::ranges::count(no_decay_, kNormsPattern) > 0);
  slot.lr = group.lr.value_or(lr_);
  slot.weight_decay = group.weight_decay.value_or(slot.matches_no_decay ? 0 : weight_decay_);
}

std::vector<OptimizerGroup> GroupedOptimizer::describe_groups() const {
  std::vector<OptimizerGroup> groups;
  for (const Slot& slot : slots_) {
    auto group = std::ranges::find_if(groups, [&](const OptimizerGroup& each) {
      return each.learning_rate == slot.lr && each.weight_decay == slot.weight_decay;
    });
    if (group == groups.end()) group = groups.insert(group, {{}, slot.lr, slot.weight_decay});
    group->parameters.push_back(slot.name);
  }
  return groups;
}

at::Tensor GroupedOptimizer::new_moment(const at::Tensor& parameter) const {
  if (state_precision_ == StatePrecision::Bf16) {
    return parameter.new_zeros(parameter.sizes(), at::kBFloat16);
  }
  return parameter.scalar_type() == at::kBFloat16
             ? parameter.new_zeros(parameter.sizes(), at::kFloat)
             : at::zeros_like(parameter);
}

bool GroupedOptimizer::has_bf16(const Slot& slot) const {
  return state_precision_ == StatePrecision::Bf16 || slot.parameter.scalar_type() == at::kBFloat16;
}

ops::Rounding GroupedOptimizer::rounding_of(const Slot& slot) const {
  RandomKey key = rounding_key_[slot.name.size()];
  for (const char letter : slot.name) key = key[static_cast<unsigned char>(letter)];
  return {key, partition_->boxes_of(slot.name)};
}

void GroupedOptimizer::step(double lr_factor, double gradient_scale) {
  const at::NoGradGuard no_gradients;
  for (const Slot& slot : slots_) {
    const at::Tensor& gradient = slot.parameter.grad();
    if (!gradient.defined()) continue;
    if (has_bf16(slot)) {
      update_rounded({{&slot}, {slot.parameter}, {gradient}}, lr_factor, {gradient_scale});
    } else {
      update(slot, lr_factor, gradient_scale);
    }
  }
  rounding_key_ = rounding_key_[0];
}

void GroupedOptimizer::step_on_device(double lr_factor, const at::Tensor& gradient_scale,
                                      const at::Tensor& skip) {
  const at::NoGradGuard no_gradients;
  const FusedStep step(gradient_scale, skip);
  for (const SlotGroup& group : slot_groups()) {
    if (has_bf16(group.settings())) {
      update_rounded(group, lr_factor, {.on_device = gradient_scale, .skip = skip});
    } else {
      update_on_device(group, lr_factor, step);
    }
  }
  rounding_key_ = rounding_key_[0];
}

std::vector<at::Tensor> GroupedOptimizer::SlotGroup::state(std::string_view kind) const {
  std::vector<at::Tensor> tensors;
  tensors.reserve(slots.size());
  for (const Slot* const slot : slots) tensors.push_back(slot->state.find(kind)->second);
  return tensors;
}

std::vector<GroupedOptimizer::SlotGroup> GroupedOptimizer::slot_groups() const {
  // The size of its state tells which of an optimizer's rules a slot has.
  std::map<std::tuple<double, double, bool, at::ScalarType, std::size_t>, std::size_t> places;
  std::vector<SlotGroup> groups;
  for (const Slot& slot : slots_) {
    if (!slot.parameter.grad().defined()) continue;
    const auto [place, is_new] =
        places.try_emplace({slot.lr, slot.weight_decay, slot.matches_no_decay,
                            slot.parameter.scalar_type(), slot.state.size()},
                           groups.size());
    SlotGroup& group = is_new ? groups.emplace_back() : groups[place->second];
    group.slots.push_back(&slot);
    group.weights.push_back(slot.parameter);
    group.gradients.push_back(slot.parameter.grad());
  }
  return groups;
}

GroupedOptimizer::FusedStep::FusedStep(const at::Tensor& given_scale, const at::Tensor& given_skip)
    : gradient_scale(given_scale),
      skip(given_skip),
      gradient_divisor(given_scale.reciprocal().to(at::kFloat)),
      skipped(given_skip.to(at::kFloat)),
      taken(1 - skipped) {}

TensorMap GroupedOptimizer::state() const {
  TensorMap tensors;
  for (const Slot& slot : slots_) {
    for (const auto& [kind, tensor] : slot.state) tensors[slot.name + "." + kind] = tensor;
  }
  return tensors;
}

}  // namespace detail
}  // namespace tactus
