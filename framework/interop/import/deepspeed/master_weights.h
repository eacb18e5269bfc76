#pragma once

#include "formats/torch_file.h"
#include "tactus/core/maps.h"

namespace tactus::detail {

/// Without ZeRO, DeepSpeed's fp16 optimizer keeps the true weights in fp32, in groups that have no
/// names. This puts them in place of their rounded copies, and leaves other weights as they are.
void use_master_weights(TorchFile& file, const Pickled& optimizer, TensorMap& weights);

}  // namespace tactus::detail
