#pragma once

#include "ops/self_check.h"

namespace tactus::detail {

/// The checks of the fused operations, and on a GPU those of each optimizer's step on the device.
std::vector<ops::RouteCheck> check_routes(c10::Device device, Precision precision);

}  // namespace tactus::detail
