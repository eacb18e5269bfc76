#include "tactus/algorithms/gated_linear_units.h"

#include "tactus/core/errors.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"

namespace tactus {

void GatedLinearUnits::check(const Model& model) const {
  if (dynamic_cast<const SupportsGatedLinearUnits*>(&model) == nullptr) {
    throw InputError(
        "the model has no blocks to gate (it is not a tactus::SupportsGatedLinearUnits)");
  }
}

void GatedLinearUnits::change(Model& model) const {
  dynamic_cast<SupportsGatedLinearUnits&>(model).use_gated_linear_units();
}

}  // namespace tactus
