#pragma once

#include "ops/activation_count.h"
#include "tactus/nn/weight.h"

namespace tactus::nn {

/// Whether a matmul with this weight saves its input, for its own gradient or an adapter's.
bool keeps_input(const Weight& weight);
/// The bytes of the copy that a matmul makes of it, in the run's precision.
double bytes_of_cast(const Weight& weight, const detail::ActivationCount& count);

}  // namespace tactus::nn
