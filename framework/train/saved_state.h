#pragma once

#include <ATen/core/Tensor.h>

#include <nlohmann/json.hpp>

#include "tactus/core/maps.h"

namespace tactus {

/// A callback's or an algorithm's part of a checkpoint. Infinities and NaN survive in `values`,
/// and `tensors` are copied for it.
struct SavedState {
  nlohmann::json values = nlohmann::json::object();
  TensorMap tensors;
};

}  // namespace tactus
