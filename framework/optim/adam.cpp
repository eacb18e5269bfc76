#include "tactus/optim/adam.h"

#include <ATen/ATen.h>

#include <cmath>

#include "distributed/partition.h"
#include "ops/adamw.h"
#include "ops/stochastic_rounding.h"
#include "tactus/core/errors.h"

namespace tactus {

void detail::declare_moments(std::vector<double>& betas, double& eps, OptionSet& options) {
  options.add("betas", betas, "How slowly the gradient's mean and variance are forgotten.")
      .at_least(0)
      .below(1)
      .check([&betas] {
        if (betas.size() != 2) throw InputError("expected two numbers, as in [0.9, 0.999]");
      });
  options.add("eps", eps, "Added to the denominator of the update.").above(0);
}

TensorMap detail::AdamFamily::initial_state(const std::string& /*name*/,
                                            const at::Tensor& parameter) const {
  // Steps are counted for each parameter, since one without a gradient sits a step out.
  return {{"exp_avg", new_moment(parameter)},
          {"exp_avg_sq", new_moment(parameter)},
          {"step", at::zeros({}, parameter.device())}};
}

void detail::AdamFamily::move(const Slot& slot, const at::Tensor& target,
                              const at::Tensor& gradient, Move by) const {
  ops::adamw(target, gradient, slot.state.at("exp_avg"), slot.state.at("exp_avg_sq"),
             {.number = slot.state.at("step").add_(1).item<std::int64_t>(),
              .lr = by.lr,
              .beta1 = betas_[0],
              .beta2 = betas_[1],
              .epsilon = epsilon_,
              .shrinkage = by.shrinkage,
              .gradient_scale = by.gradient_scale,
              .bias_correction = bias_correction_});
}

void detail::AdamFamily::update_on_device(const SlotGroup& group, double lr_factor,
                                          const FusedStep& step) const {
  const Slot& settings = group.settings();
  move_on_device(group, group.weights, settings.lr * lr_factor, decoupled_decay(settings), step);
}

void detail::AdamFamily::move_on_device(const SlotGroup& group, at::TensorList targets, double lr,
                                        std::optional<double> decoupled_decay,
                                        const FusedStep& step) const {
  at::_foreach_add_(group.state("step"), std::vector(group.slots.size(), step.taken));
  // The kernel always corrects the bias, by 1 - beta^step. At this step that is exactly 1.
  constexpr double kEndlessStep = 1e30;
  const std::vector<at::Tensor> steps =
      bias_correction_ ? group.state("step")
                       : std::vector(targets.size(), step.skipped.new_full({}, kEndlessStep));
  const std::vector<at::Tensor> means = group.state("exp_avg");
  const std::vector<at::Tensor> variances = group.state("exp_avg_sq");
  if (decoupled_decay) {
    at::_fused_adamw_(targets, group.gradients, means, variances, {}, steps, lr, betas_[0],
                      betas_[1], *decoupled_decay, epsilon_, /*amsgrad=*/false, /*maximize=*/false,
                      step.gradient_divisor, step.skipped);
  } else {
    at::_fused_adam_(targets, group.gradients, means, variances, {}, steps, lr, betas_[0],
                     betas_[1], group.settings().weight_decay, epsilon_, /*amsgrad=*/false,
                     /*maximize=*/false, step.gradient_divisor, step.skipped);
  }
}

void detail::AdamFamily::update_rounded(const SlotGroup& group, double lr_factor,
                                        const ops::StepScale& scale) const {
  const Slot& settings = group.settings();
  move_rounded(group, group.weights, settings.lr * lr_factor, decoupled_decay(settings), scale);
}

void detail::AdamFamily::move_rounded(const SlotGroup& group, at::TensorList targets, double lr,
                                      std::optional<double> decoupled_decay,
                                      const ops::StepScale& scale) const {
  const std::vector<at::Tensor> steps = group.state("step");
  if (scale.skip.defined()) {
    at::_foreach_add_(steps, std::vector(steps.size(), scale.skip.logical_not().to(at::kFloat)));
  } else {
    at::_foreach_add_(steps, 1);
  }
  std::vector<ops::UpdatedTensors> all;
  all.reserve(targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const Slot& slot = *group.slots[i];
    all.push_back({targets[i], group.gradients[i], rounding_of(slot), slot.state.at("exp_avg"),
                   slot.state.at("exp_avg_sq"), bias_correction_ ? steps[i] : at::Tensor()});
  }
  ops::rounded_update(all,
                      {.rule = ops::UpdateRule::Adam,
                       .lr = lr,
                       .shrinkage = lr * decoupled_decay.value_or(0),
                       .coupled_decay = decoupled_decay ? 0 : group.settings().weight_decay,
                       .beta1 = betas_[0],
                       .beta2 = betas_[1],
                       .epsilon = epsilon_},
                      scale);
}

void AdamWOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "Each step shrinks the weights by this × the rate.");
  detail::declare_moments(betas, eps, options);
}

void AdamW::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  const double lr = slot.lr * lr_factor;
  move(slot, slot.parameter, slot.parameter.grad(), {lr, lr * slot.weight_decay, gradient_scale});
}

void AdamOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "This × the weight is added to the gradient.");
  detail::declare_moments(betas, eps, options);
  options.add("bias_correction", bias_correction,
              "Make up for the moments' start at zero. The original BERT did not.");
}

void Adam::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  at::Tensor gradient = slot.parameter.grad();
  if (slot.weight_decay != 0) {
    gradient = gradient.mul(gradient_scale).add_(slot.parameter, slot.weight_decay);
    gradient_scale = 1;
  }
  move(slot, slot.parameter, gradient, {slot.lr * lr_factor, 0, gradient_scale});
}

void DecoupledAdamWOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options,
                        "Each step shrinks the weights by this × the schedule's factor.");
  detail::declare_moments(betas, eps, options);
}

void DecoupledAdamW::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  move(slot, slot.parameter, slot.parameter.grad(),
       {slot.lr * lr_factor, slot.lr > 0 ? lr_factor * slot.weight_decay : 0, gradient_scale});
}

// A group whose rate is 0 stands still.
std::optional<double> DecoupledAdamW::decoupled_decay(const Slot& slot) const {
  return slot.lr > 0 ? slot.weight_decay / slot.lr : 0;
}

void LambOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "This × the weight is added to the update.");
  detail::declare_moments(betas, eps, options);
}

void Lamb::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  const at::Tensor descent = slot.parameter * -slot.weight_decay;
  move(slot, descent, slot.parameter.grad(), {1, 0, gradient_scale});
  double trust = 1;
  if (!slot.matches_no_decay) {
    const at::Tensor squares = at::tensor(
        {ops::sum_of_squares(slot.parameter), ops::sum_of_squares(descent)}, at::kDouble);
    partition().add_up({slot.name}, squares.unsqueeze(0));
    const auto weight = squares[0].item<double>();
    const auto change = squares[1].item<double>();
    if (weight > 0 && change > 0) trust = std::sqrt(weight / change);
  }
  slot.parameter.add_(descent, slot.lr * lr_factor * trust);
}

void Lamb::update_on_device(const SlotGroup& group, double lr_factor, const FusedStep& step) const {
  const Slot& settings = group.settings();
  if (settings.matches_no_decay) {
    AdamFamily::update_on_device(group, lr_factor, step);  // a trust of 1 makes it AdamW
    return;
  }
  const std::vector<at::Tensor> descents = at::_foreach_mul(group.weights, -settings.weight_decay);
  move_on_device(group, descents, 1, 0.0, step);

  const std::vector<at::Tensor> rates = (trust_ratios(group, descents) * (settings.lr * lr_factor))
                                            .masked_fill(step.skipped > 0, 0)
                                            .to(settings.parameter.scalar_type())
                                            .unbind();
  for (std::size_t i = 0; i < rates.size(); ++i) group.weights[i].addcmul_(descents[i], rates[i]);
}

void Lamb::update_rounded(const SlotGroup& group, double lr_factor,
                          const ops::StepScale& scale) const {
  const Slot& settings = group.settings();
  if (settings.matches_no_decay) {
    AdamFamily::update_rounded(group, lr_factor, scale);
    return;
  }
  // Descents are in bf16, and only a few exist at a time. Processes must agree on which, so the
  // sizes of the wholes count.
  constexpr std::int64_t kElementsAtOnce = 1 << 24;
  for (std::size_t next = 0; next < group.slots.size();) {
    SlotGroup some;
    std::vector<at::Tensor> descents;
    for (std::int64_t elements = 0; next < group.slots.size() && elements < kElementsAtOnce;
         ++next) {
      const Slot& slot = *group.slots[next];
      some.slots.push_back(&slot);
      some.weights.push_back(slot.parameter);
      some.gradients.push_back(group.gradients[next]);
      descents.push_back(slot.parameter.to(at::kBFloat16, /*non_blocking=*/false, /*copy=*/true));
      elements += partition().whole_shapes({{slot.name, slot.parameter}}).at(slot.name).numel();
    }
    // This much shrinking leaves -weight_decay × the weight.
    move_rounded(some, descents, 1, 1 + settings.weight_decay, scale);
    const at::Tensor trusts = trust_ratios(some, descents);
    for (std::int64_t i = 0; i < std::ssize(descents); ++i) {
      ops::UpdatedTensors tensors{some.weights[i], descents[i], rounding_of(*some.slots[i])};
      tensors.rounding.key = tensors.rounding.key[0];  // the descent has had the first
      ops::rounded_update({&tensors, 1}, {.lr = -settings.lr * lr_factor},
                          {.on_device = trusts[i], .skip = scale.skip});
    }
  }
}

at::Tensor Lamb::trust_ratios(const SlotGroup& group,
                              const std::vector<at::Tensor>& descents) const {
  const c10::Device device = group.settings().parameter.device();
  const at::Tensor squares = at::stack(
      {ops::squared_norms(group.weights, device), ops::squared_norms(descents, device)}, 1);
  std::vector<std::string> names;
  names.reserve(group.slots.size());
  for (const Slot* const slot : group.slots) names.push_back(slot->name);
  partition().add_up(names, squares);
  const at::Tensor weights = squares.select(1, 0);
  const at::Tensor changes = squares.select(1, 1);
  return at::where((weights > 0) & (changes > 0), (weights / changes).sqrt(), 1);
}

}  // namespace tactus
