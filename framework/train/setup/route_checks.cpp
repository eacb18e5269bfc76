#include "train/setup/route_checks.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <cmath>
#include <limits>

#include "ops/gpu.h"
#include "tactus/optim/adam.h"
#include "tactus/optim/sgd.h"

namespace tactus::detail {
namespace {

// How far three steps move each weight. The second is a bad one, which must change nothing.
std::vector<at::Tensor> movement_by(Optimizer& optimizer, c10::Device device, bool on_device,
                                    bool has_bf16_weight = false) {
  const at::Generator generator = at::detail::createCPUGenerator(1);
  const at::TensorOptions options = at::device(device).dtype(on_device ? at::kFloat : at::kDouble);
  const at::Tensor weight = has_bf16_weight
                                ? at::randn({99, 41}, generator).to(device, at::kBFloat16)
                                : at::randn({9, 21}, generator).to(options);
  const TensorMap parameters = {{"weight", weight},
                                {"bias", at::randn({21}, generator).to(options)}};
  std::vector<at::Tensor> movement;
  for (const auto& [name, parameter] : parameters) movement.push_back(-parameter);

  optimizer.attach(parameters);
  for (const double scale : {0.5, std::numeric_limits<double>::quiet_NaN(), 2.0}) {
    for (const auto& [name, parameter] : parameters) {
      parameter.mutable_grad() = at::randn(parameter.sizes(), generator).to(parameter.options());
    }
    if (on_device) {
      const at::Tensor factor = at::full({}, scale, options.dtype(at::kDouble));
      optimizer.step_on_device(1, factor, factor.isnan());
    } else if (!std::isnan(scale)) {
      optimizer.step(1, scale);
    }
  }
  auto next = movement.begin();
  for (const auto& [name, parameter] : parameters) *next++ += parameter;
  return movement;
}

// Against its step on the host, in double precision.
ops::RouteCheck check_step(const char* name, Optimizer&& optimizer, c10::Device device) {
  ops::RouteCheck check{ops::Operation::OptimizerStep, name, 1e-4, ops::is_gpu(device)};
  if (check.applies) {
    check.compare([&] { return movement_by(optimizer, device, /*on_device=*/true); },
                  [&] { return movement_by(optimizer, c10::kCPU, /*on_device=*/false); });
  }
  return check;
}

// Against the reference, which has the same random bits. The steps are so small that rounding to
// the nearest would lose them, and the tolerance allows for a few elements that round otherwise.
template <class Bundled>
ops::RouteCheck check_rounded_step(const char* name, c10::Device device) {
  ops::RouteCheck check{ops::Operation::OptimizerStep, name, 0.1, ops::is_gpu(device)};
  const auto movement_with = [&](Kernels kernels) {
    const ops::KernelScope scope(kernels);
    Bundled optimizer({.lr = 1e-3, .state_precision = StatePrecision::Bf16});
    std::vector<at::Tensor> movement =
        movement_by(optimizer, device, /*on_device=*/true, /*has_bf16_weight=*/true);
    for (at::Tensor& each : movement) each = each.to(at::kFloat);
    return movement;
  };
  if (check.applies) {
    check.compare([&] { return movement_with(Kernels::Fused); },
                  [&] { return movement_with(Kernels::Reference); });
  }
  return check;
}

}  // namespace

std::vector<ops::RouteCheck> check_routes(c10::Device device, Precision precision) {
  std::vector<ops::RouteCheck> checks = ops::check_operations(device, precision);
  checks.insert(
      checks.end(),
      {check_step("AdamW's step", AdamW({.lr = 0.1, .weight_decay = 0.1}), device),
       check_step("Adam's step, without bias correction",
                  Adam({.lr = 0.1, .weight_decay = 0.1, .bias_correction = false}), device),
       check_step("LAMB's step", Lamb({.lr = 0.1, .weight_decay = 0.1}), device),
       check_step("SGD's step", Sgd({.lr = 0.1, .weight_decay = 0.1}), device),
       check_rounded_step<Lamb>("LAMB's step in bf16", device),
       check_rounded_step<Sgd>("SGD's step in bf16", device)});
  return checks;
}

}  // namespace tactus::detail
