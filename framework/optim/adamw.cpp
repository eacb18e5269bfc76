#include "tactus/optim/adamw.h"

#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "tactus/core/errors.h"
#include "tactus/core/strings.h"
#include "tactus/ops/adamw.h"

namespace tactus {

void AdamWOptions::declare(OptionSet& options) {
  options.add("lr", lr, "The learning rate that the schedule multiplies.").at_least(0);
  options.add("betas", betas, "How slowly the gradient's mean and variance are forgotten.")
      .at_least(0)
      .below(1)
      .check([this] {
        if (betas.size() != 2) throw InputError("expected two numbers, as in [0.9, 0.999]");
      });
  options.add("eps", eps, "Added to the denominator of the update.").above(0);
  options.add("weight_decay", weight_decay, "Each step shrinks the weights by this × the rate.")
      .at_least(0);
  options.add("no_decay", no_decay, "Patterns of the parameter names that get no weight decay.");
  options.add_tables("groups", groups,
                     "Other settings for some parameters. The first group that matches applies.");
}

void AdamW::attach(const TensorMap& parameters) {
  detail::check_patterns_match(options_.groups, options_.no_decay, parameters);
  slots_.clear();
  for (const auto& [name, parameter] : parameters) {
    const ParameterGroup group = detail::group_of(options_.groups, name);
    const double decay = detail::matches_any(options_.no_decay, name) ? 0 : options_.weight_decay;
    slots_.push_back({.name = name,
                      .lr = group.lr.value_or(options_.lr),
                      .weight_decay = group.weight_decay.value_or(decay),
                      .parameter = parameter,
                      .mean = at::zeros_like(parameter),
                      .variance = at::zeros_like(parameter),
                      .steps = at::zeros({}, at::kLong)});
  }
}

void AdamW::step(double lr_factor, double gradient_scale) {
  for (const Slot& slot : slots_) {
    if (!slot.parameter.grad().defined()) continue;
    ops::adamw(slot.parameter, slot.parameter.grad(), slot.mean, slot.variance,
               {.number = ++*slot.steps.data_ptr<std::int64_t>(),
                .lr = slot.lr * lr_factor,
                .beta1 = options_.betas[0],
                .beta2 = options_.betas[1],
                .epsilon = options_.eps,
                .weight_decay = slot.weight_decay,
                .gradient_scale = gradient_scale});
  }
}

TensorMap AdamW::state() const {
  TensorMap tensors;
  for (const Slot& slot : slots_) {
    tensors[slot.name + ".exp_avg"] = slot.mean;
    tensors[slot.name + ".exp_avg_sq"] = slot.variance;
    tensors[slot.name + ".step"] = slot.steps;
  }
  return tensors;
}

}  // namespace tactus
