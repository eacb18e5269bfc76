#include "tactus/train/inference_scope.h"

namespace tactus::detail {

InferenceScope::InferenceScope(StateData& data)
    : data_(data), eval_mode_(*data.model), taps_(std::exchange(data.model->taps(), {})) {
  if (data.averaged_weights.empty()) return;
  for (const auto& [name, parameter] : data.model->unique_parameters()) {
    const auto average = data.averaged_weights.find(name);
    if (average == data.averaged_weights.end()) continue;
    swapped_.emplace_back(parameter, parameter.tensor_data());
    parameter.set_data(average->second);
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape)
InferenceScope::~InferenceScope() {
  for (const auto& [parameter, own] : swapped_) parameter.set_data(own);
  data_.model->taps() = std::move(taps_);
  set_generator_state(generator_);
}

}  // namespace tactus::detail
