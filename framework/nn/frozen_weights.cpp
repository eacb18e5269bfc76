#include "nn/frozen_weights.h"

#include <set>

#include "tactus/nn/linear.h"

namespace tactus::nn {

Narrowing narrowing_for_inference(c10::Device device, Precision precision) {
  if (precision == Precision::Bf16) return Narrowing::Always;
  return precision == Precision::Fp16 && !device.is_cpu() ? Narrowing::ToFp16 : Narrowing::IfExact;
}

std::vector<detail::MatrixStack> frozen_stacks_of(torch::nn::Module& model) {
  std::vector<detail::MatrixStack> stacks;
  const Weight* previous = nullptr;
  std::set<const Linear*> seen;
  for (const auto& module : model.modules(/*include_self=*/false)) {
    const auto* const linear = module->as<Linear>();
    if (linear == nullptr || !linear->weight().frozen_values().defined()) continue;
    if (!seen.insert(linear).second) continue;
    const Weight& weight = linear->weight();
    if (previous == nullptr || previous->in_features() != weight.in_features() ||
        previous->layout() != weight.layout() ||
        previous->frozen_values().dtype() != weight.frozen_values().dtype()) {
      stacks.push_back({.is_transposed = weight.layout() == WeightLayout::InByOut});
    }
    stacks.back().parameters.push_back(weight.frozen_values());
    previous = &weight;
  }
  return stacks;
}

}  // namespace tactus::nn
