#include "tactus/callbacks/activation_monitor.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/strings.h"
#include "tactus/core/log.h"

namespace tactus {

void ActivationMonitorOptions::declare(OptionSet& options) {
  options.add("interval", interval, "How often to measure a batch.");
  options.add("match", match, "Patterns of activation names, such as `*.attention`.");
}

void ActivationMonitor::batch_start(const State& state, Control& control) {
  moments_.clear();
  measuring_ = options_.interval.includes_step(state, Event::BATCH_START);
  if (!measuring_) return;
  control.tap("*", [this](const std::string& name, const at::Tensor& x) { add(name, x); });
}

void ActivationMonitor::after_forward(const State& state, Control& /*control*/) {
  if (!measuring_) return;
  for (const auto& [key, output] : state.outputs()) {
    if (output.defined()) add("outputs." + key, output.detach());
  }
}

void ActivationMonitor::add(const std::string& name, const at::Tensor& activation) {
  if (!activation.is_floating_point() || activation.numel() == 0) return;
  names_seen_.insert(name);
  if (!detail::matches_any(options_.match, name)) return;
  const at::Tensor values = activation.to(at::kDouble);
  Moments& moments = moments_[name];
  moments.count += static_cast<double>(values.numel());
  moments.sum += values.sum().item<double>();
  moments.squares += values.square().sum().item<double>();
  const auto largest = values.abs().max().item<double>();
  moments.largest = std::isnan(largest) ? largest : std::max(moments.largest, largest);
}

void ActivationMonitor::after_train_batch(const State& /*state*/, Control& control) {
  if (!measuring_) return;
  if (moments_.empty() && !std::exchange(has_warned_, true)) {
    log::warning("{}: no activation matches; the model has {}", name(),
                 detail::brief_list({names_seen_.begin(), names_seen_.end()}));
  }
  for (const auto& [name, moments] : moments_) {
    const double mean = moments.sum / moments.count;
    const double variance = (moments.squares / moments.count) - (mean * mean);
    control.log("activation_mean/" + name, mean);
    control.log("activation_std/" + name, std::sqrt(std::max(variance, 0.0)));
    control.log("activation_max/" + name, moments.largest);
  }
}

}  // namespace tactus
