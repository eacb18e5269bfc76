#pragma once

#include <c10/core/Device.h>

#include <string>
#include <vector>

#include "tactus/ops/kernels.h"
#include "tactus/ops/routing.h"

namespace tactus::ops {

struct KernelCheck {
  Operation operation;
  std::string name;
  /// The largest difference from the twin, in the output or a gradient, as a share of its norm.
  double error = 0;
  double tolerance = 0;
  /// What it threw, if it did.
  std::string failure;

  bool passed() const { return failure.empty() && error <= tolerance; }
};

/// Runs each fused operation forward and backward on a device, beside its twin in double precision.
std::vector<KernelCheck> check_kernels(c10::Device device, Precision precision);

/// Warns of each check that failed, and has that operation use its twin on GPUs from now on.
void distrust_failed(const std::vector<KernelCheck>& checks);

}  // namespace tactus::ops
