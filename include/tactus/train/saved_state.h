#pragma once

#include <ATen/core/Tensor.h>

#include <nlohmann/json.hpp>

#include "tactus/core/maps.h"
#include "tactus/core/timestamp.h"

namespace tactus {

/// A component's part of a checkpoint. Infinities and NaN survive in `values`,
/// and `tensors` are copied for it.
struct SavedState {
  nlohmann::json values = nlohmann::json::object();
  TensorMap tensors;
};

/// So that `values` can hold a reading of the clock.
void to_json(nlohmann::json& json, const Timestamp& timestamp);
void from_json(const nlohmann::json& json, Timestamp& timestamp);

}  // namespace tactus
