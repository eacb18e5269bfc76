#include "tactus/optim/sgd.h"

#include <ATen/ATen.h>

namespace tactus {

void SgdOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "This × the weight is added to the gradient.");
  options.add("momentum", momentum, "The share of the last update that carries over.")
      .at_least(0)
      .below(1);
  options.add("nesterov", nesterov, "Apply the momentum a step ahead.");
}

// Also without momentum, so that a resumed run may turn it on.
TensorMap Sgd::initial_state(const at::Tensor& parameter) const {
  return {{"momentum_buffer", at::zeros_like(parameter)}};
}

void Sgd::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  const at::Tensor gradient =
      slot.parameter.grad().mul(gradient_scale).add_(slot.parameter, slot.weight_decay);
  const at::Tensor velocity = slot.state.at("momentum_buffer").mul_(momentum_).add_(gradient);
  slot.parameter.sub_(nesterov_ ? gradient.add_(velocity, momentum_) : velocity,
                      slot.lr * lr_factor);
}

}  // namespace tactus
