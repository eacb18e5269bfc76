#pragma once

#include "ops/stochastic_rounding.h"

// What the routes of rounded_update() share.
namespace tactus::ops {

/// One box of contiguous tensors.
struct UpdatedBox {
  const UpdatedTensors* tensors;
  Box box;
};

/// Without the bias corrections, and without what only the device knows of the scale.
UpdateFactors<float> factors_of(const UpdateOptions& options, const StepScale& scale);

namespace aten {
void rounded_update(const UpdatedBox& part, const UpdateOptions& options, const StepScale& scale);
}

namespace cuda {
inline constexpr std::size_t kMostUpdatedBoxes = 28;
/// One launch, for at most that many.
void rounded_update(std::span<const UpdatedBox> parts, const UpdateOptions& options,
                    const StepScale& scale);
}  // namespace cuda

}  // namespace tactus::ops
