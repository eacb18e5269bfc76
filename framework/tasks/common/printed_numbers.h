#pragma once

#include <ATen/core/Tensor.h>

#include <format>
#include <vector>

#include "core/strings.h"

namespace tactus::tasks {

inline std::vector<float> floats_in(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.contiguous();
  return {dense.const_data_ptr<float>(), dense.const_data_ptr<float>() + dense.numel()};
}

/// With the digits that fp32 has, and not those that a double would invent.
inline double shortest(float value) {
  return detail::parse_real(std::format("{}", value)).value_or(value);
}

}  // namespace tactus::tasks
