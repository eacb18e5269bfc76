#include "tactus/algorithms/gradient_clipping.h"

#include <algorithm>

#include "tactus/optim/gradients.h"

namespace tactus {

void GradientClippingOptions::declare(OptionSet& options) {
  options.add("max_norm", max_norm, "The largest L2 norm of all gradients together.").above(0);
}

void GradientClipping::apply(Event /*event*/, State& state, Control& control) {
  constexpr double kEpsilon = 1e-6;  // PyTorch's
  const double norm = state.gradients().norm();
  control.log("grad_norm", norm);
  state.gradients().scale_by(std::min(1.0, options_.max_norm / (norm + kEpsilon)));
}

}  // namespace tactus
