#include "train/evaluation/inference_scope.h"

#include "ops/autocast.h"

namespace tactus::detail {

InferenceScope::AveragedWeights::AveragedWeights(const StateData& data, UsedWeights weights) {
  if (weights == UsedWeights::Trained) return;
  // An outer scope has gathered the averages already.
  if (data.model_state.averages().empty() || data.parallelism().has_gathered()) return;
  for (const auto& [name, weight] : data.model->weights()) {
    const auto average = data.model_state.averages().find(name);
    if (average == data.model_state.averages().end()) continue;
    swapped_.emplace_back(weight, weight.tensor_data());
    weight.set_data(average->second);
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape)
InferenceScope::AveragedWeights::~AveragedWeights() {
  for (const auto& [weight, own] : swapped_) weight.set_data(own);
}

InferenceScope::InferenceScope(StateData& data, UsedWeights weights)
    : data_(data),
      eval_mode_(*data.model),
      taps_(std::exchange(data.model->taps(), {})),
      averaged_weights_(data, weights),
      passes_(data.parallelism(), Parallelism::Passes::Forward) {
  data.model_state.load_if_allowed(*data.model);
}

// NOLINTNEXTLINE(bugprone-exception-escape)
InferenceScope::~InferenceScope() { data_.model->taps() = std::move(taps_); }

TensorMap InferenceScope::predictions(const Batch& batch) const {
  const ops::AutocastScope autocast(data_.device.type(), data_.precision);
  TensorMap results = data_.model->predictions(batch, data_.model->forward(batch));
  for (auto& [name, result] : results) {
    if (result.defined() && result.is_floating_point()) result = ops::widened(result);
  }
  return results;
}

}  // namespace tactus::detail
