#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "ops/routing.h"
#include "tactus/ops/kernels.h"

namespace tactus::ops {

/// A small use of one route, for check_operations().
struct Trial {
  Operation operation;
  const char* name;
  /// The first input is in the precision under test, and the others are in fp32.
  std::vector<std::vector<std::int64_t>> shapes;
  /// It is called with the fused kernels and with the reference.
  std::function<at::Tensor(const std::vector<at::Tensor>&)> run;
  bool applies = true;
};

std::vector<Trial> trials_for(c10::Device device, Precision precision);

}  // namespace tactus::ops
