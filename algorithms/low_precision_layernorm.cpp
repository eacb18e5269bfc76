#include "tactus/algorithms/low_precision_layernorm.h"

#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"

namespace tactus {

void LowPrecisionLayerNorm::check(const Model& model) const {
  if (dynamic_cast<const SupportsLowPrecisionLayerNorm*>(&model) == nullptr) {
    throw InputError(
        "the model's LayerNorm is fixed (it is not a tactus::SupportsLowPrecisionLayerNorm)");
  }
}

void LowPrecisionLayerNorm::apply(Event /*event*/, State& state, Control& /*control*/) {
  if (state.precision() == Precision::Fp32) log::warning("{} has no effect in fp32", name());
  dynamic_cast<SupportsLowPrecisionLayerNorm&>(state.lazy_model()).use_low_precision_layernorm();
}

}  // namespace tactus
