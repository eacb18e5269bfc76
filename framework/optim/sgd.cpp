#include "tactus/optim/sgd.h"

#include <ATen/ATen.h>

#include "ops/stochastic_rounding.h"

namespace tactus {

void SgdOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "This × the weight is added to the gradient.");
  options.add("momentum", momentum, "The share of the last update that carries over.")
      .at_least(0)
      .below(1);
  options.add("nesterov", nesterov, "Apply the momentum a step ahead.");
}

// Also without momentum, so that a resumed run may turn it on.
TensorMap Sgd::initial_state(const std::string& /*name*/, const at::Tensor& parameter) const {
  return {{"momentum_buffer", new_moment(parameter)}};
}

void Sgd::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  const at::Tensor gradient =
      slot.parameter.grad().mul(gradient_scale).add_(slot.parameter, slot.weight_decay);
  const at::Tensor velocity = slot.state.at("momentum_buffer").mul_(momentum_).add_(gradient);
  slot.parameter.sub_(nesterov_ ? gradient.add_(velocity, momentum_) : velocity,
                      slot.lr * lr_factor);
}

void Sgd::update_on_device(const SlotGroup& group, double lr_factor, const FusedStep& step) const {
  const Slot& settings = group.settings();
  // The kernel refuses buffers that it has no use for.
  const bool has_momentum = momentum_ > 0;
  at::_fused_sgd_(group.weights, group.gradients,
                  has_momentum ? group.state("momentum_buffer") : std::vector<at::Tensor>(),
                  settings.weight_decay, momentum_, settings.lr * lr_factor, /*dampening=*/0,
                  nesterov_ && has_momentum, /*maximize=*/false, /*is_first_step=*/false,
                  step.gradient_divisor, step.skipped);
}

void Sgd::update_rounded(const SlotGroup& group, double lr_factor,
                         const ops::StepScale& scale) const {
  std::vector<ops::UpdatedTensors> all;
  all.reserve(group.slots.size());
  for (const Slot* const slot : group.slots) {
    all.push_back({slot->parameter, slot->parameter.grad(), rounding_of(*slot),
                   slot->state.at("momentum_buffer")});
  }
  ops::rounded_update(all,
                      {.rule = nesterov_ ? ops::UpdateRule::Nesterov : ops::UpdateRule::Momentum,
                       .lr = group.settings().lr * lr_factor,
                       .coupled_decay = group.settings().weight_decay,
                       .beta1 = momentum_},
                      scale);
}

}  // namespace tactus
