#include "tactus/nn/layers.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tactus::nn {

std::vector<Weight*> weights_of(torch::nn::Module& module) {
  if (auto* const linear = module.as<Linear>()) return {&linear->weight()};
  if (auto* const embedding = module.as<Embedding>()) return {&embedding->weight()};
  std::vector<Weight*> weights;
  for (const auto& child : module.children()) {
    std::ranges::copy(weights_of(*child), std::back_inserter(weights));
  }
  return weights;
}

AdaptersOff::AdaptersOff(torch::nn::Module& module) {
  for (Weight* const weight : weights_of(module)) {
    if (std::exchange(weight->is_adapted_, false)) weights_.push_back(weight);
  }
}

AdaptersOff::~AdaptersOff() {
  for (Weight* const weight : weights_) weight->is_adapted_ = true;
}

}  // namespace tactus::nn
