#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>
#include <vector>

#include "ops/routing.h"
#include "tactus/ops/kernels.h"

namespace tactus::ops {

struct RouteCheck {
  Operation operation;
  std::string name;
  double tolerance = 0;
  /// False if this device, precision or setting never takes the route. It is then not run.
  bool applies = true;
  /// The largest difference from the reference in any result, as a share of that result's norm.
  double error = 0;
  /// What it threw, if it did.
  std::string failure;

  using Results = std::function<std::vector<at::Tensor>()>;
  /// Sets `error` or `failure`. The route gets no chance to fall back.
  void compare(const Results& actual, const Results& expected);
  bool passed() const { return failure.empty() && error <= tolerance; }
};

/// Runs each fused operation forward and backward on a device, beside its reference in double
/// precision. The list is the same for every device and precision.
std::vector<RouteCheck> check_operations(c10::Device device, Precision precision);

/// Disables the GPU's route of each check that failed, with a warning.
void disable_failed_routes(const std::vector<RouteCheck>& checks);

}  // namespace tactus::ops
