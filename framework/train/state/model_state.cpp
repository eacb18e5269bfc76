#include "train/state/model_state.h"

#include "weights/lazy_tensor.h"

namespace tactus::detail {

void ModelState::load_if_allowed(const Model& model) const {
  if (!loads_on_demand_) return;
  for (const at::Tensor& parameter : model.parameters()) {
    if (is_lazy(parameter)) replace_data(parameter, materialized(parameter));
  }
}

}  // namespace tactus::detail
