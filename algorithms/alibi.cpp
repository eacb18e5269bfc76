#include "tactus/algorithms/alibi.h"

#include "tactus/core/errors.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"

namespace tactus {

void Alibi::check(const Model& model) const {
  if (dynamic_cast<const SupportsAlibi*>(&model) == nullptr) {
    throw InputError("the model has no attention to bias (it is not a tactus::SupportsAlibi)");
  }
}

void Alibi::change(Model& model) const { dynamic_cast<SupportsAlibi&>(model).use_alibi(); }

}  // namespace tactus
