#include "tactus/optim/adam.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <cmath>
#include <map>
#include <tuple>

#include "tactus/core/errors.h"
#include "tactus/ops/adamw.h"

namespace tactus {
namespace {

template <class Options>
void declare_moments(Options& fields, OptionSet& options) {
  options.add("betas", fields.betas, "How slowly the gradient's mean and variance are forgotten.")
      .at_least(0)
      .below(1)
      .check([&fields] {
        if (fields.betas.size() != 2) throw InputError("expected two numbers, as in [0.9, 0.999]");
      });
  options.add("eps", fields.eps, "Added to the denominator of the update.").above(0);
}

}  // namespace

TensorMap detail::AdamFamily::initial_state(const at::Tensor& parameter) const {
  // Steps are counted for each parameter, since one without a gradient sits a step out.
  return {{"exp_avg", at::zeros_like(parameter)},
          {"exp_avg_sq", at::zeros_like(parameter)},
          {"step", at::zeros({}, can_step_on_device() ? parameter.device() : c10::kCPU)}};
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

void detail::AdamFamily::step_on_device(double lr_factor, const at::Tensor& gradient_scale,
                                        const at::Tensor& skip) {
  struct Lists {
    const Slot* first = nullptr;
    std::vector<at::Tensor> weights, gradients, means, variances, steps;
  };
  std::map<std::tuple<double, double, at::ScalarType>, Lists> groups;
  for (const Slot& slot : slots()) {
    if (!slot.parameter.grad().defined()) continue;
    Lists& lists = groups[{slot.lr, slot.weight_decay, slot.parameter.scalar_type()}];
    if (lists.first == nullptr) lists.first = &slot;
    lists.weights.push_back(slot.parameter);
    lists.gradients.push_back(slot.parameter.grad());
    lists.means.push_back(slot.state.at("exp_avg"));
    lists.variances.push_back(slot.state.at("exp_avg_sq"));
    lists.steps.push_back(slot.state.at("step"));
  }

  const at::NoGradGuard no_gradients;
  const at::Tensor divisor = gradient_scale.reciprocal().to(at::kFloat);
  const at::Tensor skipped = skip.to(at::kFloat);
  const at::Tensor taken = 1 - skipped;
  for (const auto& [key, lists] : groups) {
    const auto& [slot, weights, gradients, means, variances, steps] = lists;
    at::_foreach_add_(steps, std::vector(steps.size(), taken));
    const double lr = slot->lr * lr_factor;
    if (const std::optional<double> decay = decoupled_decay(*slot)) {
      at::_fused_adamw_(weights, gradients, means, variances, {}, steps, lr, betas_[0], betas_[1],
                        *decay, epsilon_, /*amsgrad=*/false, /*maximize=*/false, divisor, skipped);
    } else {
      at::_fused_adam_(weights, gradients, means, variances, {}, steps, lr, betas_[0], betas_[1],
                       slot->weight_decay, epsilon_, /*amsgrad=*/false, /*maximize=*/false, divisor,
                       skipped);
    }
  }
}

void AdamWOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "Each step shrinks the weights by this × the rate.");
  declare_moments(*this, options);
}

void AdamW::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  const double lr = slot.lr * lr_factor;
  move(slot, slot.parameter, slot.parameter.grad(), {lr, lr * slot.weight_decay, gradient_scale});
}

void AdamOptions::declare(OptionSet& options) {
  detail::declare_rates(*this, options, "This × the weight is added to the gradient.");
  declare_moments(*this, options);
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
  declare_moments(*this, options);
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
  declare_moments(*this, options);
}

void Lamb::update(const Slot& slot, double lr_factor, double gradient_scale) const {
  const at::Tensor descent = slot.parameter * -slot.weight_decay;
  move(slot, descent, slot.parameter.grad(), {1, 0, gradient_scale});
  double trust = 1;
  if (!slot.matches_no_decay) {
    const double weight = ops::sum_of_squares(slot.parameter);
    const double change = ops::sum_of_squares(descent);
    if (weight > 0 && change > 0) trust = std::sqrt(weight / change);
  }
  slot.parameter.add_(descent, slot.lr * lr_factor * trust);
}

}  // namespace tactus
