#include "tactus/optim/muon.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "core/strings.h"
#include "distributed/partition.h"
#include "ops/add_product.h"
#include "ops/autocast.h"
#include "ops/stochastic_rounding.h"

namespace tactus {
namespace {

constexpr const char* kMomentum = "momentum_buffer";

double rate_factor(MuonOptions::RateAdjustment adjustment, const at::Tensor& matrix) {
  // An orthogonal matrix's elements have a root mean square of 1 ÷ √(its longer side).
  constexpr double kUsualRmsOfAdamW = 0.2;
  const auto rows = static_cast<double>(matrix.size(0));
  const auto columns = static_cast<double>(matrix.size(1));
  return adjustment == MuonOptions::RateAdjustment::Original
             ? std::sqrt(std::max(1.0, rows / columns))
             : kUsualRmsOfAdamW * std::sqrt(std::max(rows, columns));
}

}  // namespace

void MuonOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "Each step shrinks the weights by this × the rate.");
  options.add("momentum", momentum, "How slowly a matrix's gradients are forgotten.")
      .at_least(0)
      .below(1);
  options.add("nesterov", nesterov, "Look ahead along the momentum.");
  options.add("ns_steps", ns_steps, "Newton-Schulz iterations in each step.")
      .at_least(1)
      .below(100);
  options.add_choice(
      "ns_precision", ns_precision, {"bf16", "fp32"},
      "Their type. PyTorch's is `bf16`, which gains nothing on a CPU without bf16 instructions.");
  options.add_choice("adjust_lr", adjust_lr, {"match_rms_adamw", "original"},
                     "How a matrix's rate follows its shape, as in PyTorch. With the first, one "
                     "`lr` suits AdamW too.");
  options.add("adamw", adamw, "Patterns of the matrices that get AdamW, as all other shapes do.")
      .fixed();
  detail::declare_moments(betas, eps, options);
}

TensorMap Muon::initial_state(const std::string& name, const at::Tensor& parameter) const {
  if (parameter.dim() != 2 || detail::matches_any(options_.adamw, name)) {
    return AdamFamily::initial_state(name, parameter);
  }
  return {{kMomentum, new_moment(parameter)}};
}

// Each iteration applies a quintic to the singular values, which drives them all to about 1.
at::Tensor Muon::orthogonalized(const at::Tensor& matrix) const {
  constexpr double kLinear = 3.4445;
  constexpr double kCubic = -4.7750;
  constexpr double kQuintic = 2.0315;
  constexpr double kLeastNorm = 1e-7;
  // The Gram matrix of the shorter side is the cheaper one.
  if (matrix.size(0) > matrix.size(1)) return orthogonalized(matrix.t()).t();

  at::Tensor x =
      matrix.to(options_.ns_precision == Options::IterationType::Bf16 ? at::kBFloat16 : at::kFloat);
  x = (x / x.norm().clamp_min(kLeastNorm)).contiguous();
  for (std::int64_t step = 0; step < options_.ns_steps; ++step) {
    const at::Tensor gram = ops::add_product({}, x, x.t());
    x = ops::add_product(x, ops::add_product(gram, gram, gram, kCubic, kQuintic), x, kLinear);
  }
  return x;
}

std::pair<at::Tensor, double> Muon::direction_of(const Slot& slot,
                                                 const at::Tensor& momentum) const {
  const at::Tensor whole = orthogonalized(partition().whole(slot.name, momentum));
  return {partition().divides(slot.name) ? partition().part_of(slot.name, whole, whole.device())
                                         : whole,
          rate_factor(options_.adjust_lr, whole)};
}

void Muon::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  const double lr = slot.lr * lr_factor;
  if (!slot.state.contains(kMomentum)) {
    move(slot, slot.parameter, slot.parameter.grad(), {lr, lr * slot.weight_decay, gradient_scale});
    return;
  }
  const at::Tensor gradient = slot.parameter.grad() * gradient_scale;
  const at::Tensor& momentum = slot.state.at(kMomentum).lerp_(gradient, 1 - options_.momentum);
  const auto [direction, factor] = direction_of(
      slot, options_.nesterov ? gradient.lerp_(momentum, options_.momentum) : momentum);
  slot.parameter.mul_(1 - (lr * slot.weight_decay)).add_(direction, -lr * factor);
}

void Muon::update_on_device(const SlotGroup& group, double lr_factor, const FusedStep& step) const {
  if (group.settings().state.contains(kMomentum)) {
    // That kernel can skip a step, and leaves fp32 unrounded.
    update_rounded(group, lr_factor, {.on_device = step.gradient_scale, .skip = step.skip});
  } else {
    AdamFamily::update_on_device(group, lr_factor, step);
  }
}

void Muon::update_rounded(const SlotGroup& group, double lr_factor,
                          const ops::StepScale& scale) const {
  if (!group.settings().state.contains(kMomentum)) {
    AdamFamily::update_rounded(group, lr_factor, scale);
    return;
  }
  std::vector<ops::UpdatedTensors> momenta;
  momenta.reserve(group.slots.size());
  for (const Slot* const slot : group.slots) {
    momenta.push_back({slot->state.at(kMomentum), slot->parameter.grad(), rounding_of(*slot)});
    momenta.back().rounding.key = momenta.back().rounding.key[0];  // the weight has the first
  }
  const double share = 1 - options_.momentum;
  ops::rounded_update(momenta, {.lr = -share, .shrinkage = share}, scale);

  for (const Slot* const slot : group.slots) {
    at::Tensor ahead = ops::widened(slot->state.at(kMomentum));
    if (options_.nesterov) {
      // A scale that is on the device is in the gradient by now.
      ahead = (ahead * options_.momentum).add_(slot->parameter.grad(), share * scale.on_host);
    }
    const auto [direction, factor] = direction_of(*slot, ahead);
    const double lr = slot->lr * lr_factor;
    const ops::UpdatedTensors tensors{slot->parameter, direction, rounding_of(*slot)};
    ops::rounded_update({&tensors, 1}, {.lr = lr * factor, .shrinkage = lr * slot->weight_decay},
                        {.skip = scale.skip});
  }
}

}  // namespace tactus
