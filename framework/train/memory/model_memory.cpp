#include "train/memory/model_memory.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cctype>

#include "tactus/train/model.h"
#include "tactus/train/supports_lora.h"
#include "train/step/placement.h"

namespace tactus::detail {
namespace {

double bytes_as(const at::Tensor& tensor, at::ScalarType type) {
  return static_cast<double>(tensor.numel()) * static_cast<double>(c10::elementSize(type));
}

double bytes_of_all(const TensorMap& tensors) {
  double bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += bytes_as(tensor, tensor.scalar_type());
  return bytes;
}

TensorMap small_stand_ins(const TensorMap& parameters, const RunOptions& run) {
  constexpr std::int64_t kLongestSide = 4;
  TensorMap small;
  for (const auto& [name, parameter] : parameters) {
    std::vector<std::int64_t> shape = parameter.sizes().vec();
    for (std::int64_t& side : shape) side = std::min(side, kLongestSide);
    small[name] =
        at::ones(shape, held_type(run, parameter)).requires_grad_(parameter.requires_grad());
  }
  return small;
}

// State is named "PARAMETER.KIND", and grows with its parameter if it has that one's shape.
double growth_of_state(std::string name, const at::Tensor& state, const TensorMap& small,
                       const TensorMap& parameters) {
  while (!small.contains(name) && name.find('.') != std::string::npos) name.erase(name.rfind('.'));
  if (!small.contains(name) || state.numel() != small.at(name).numel()) return 1;
  return static_cast<double>(parameters.at(name).numel()) /
         static_cast<double>(std::max<std::int64_t>(1, state.numel()));
}

double bytes_of_state(Optimizer& optimizer, const TensorMap& parameters, const RunOptions& run) {
  const TensorMap small = small_stand_ins(parameters, run);
  optimizer.attach(small);
  // Some make their state in their first step.
  if (std::ranges::none_of(optimizer.state(), [](const auto& each) { return each.second.dim(); })) {
    for (const auto& [name, each] : small) {
      if (each.requires_grad()) each.mutable_grad() = at::ones_like(each);
    }
    optimizer.step(1, 1);
  }
  double bytes = 0;
  for (const auto& [name, state] : optimizer.state()) {
    bytes += bytes_as(state, state.scalar_type()) * growth_of_state(name, state, small, parameters);
  }
  return bytes;
}

}  // namespace

ModelMemory::ModelMemory(const TrainerSetup& setup) {
  const Model& model = *setup.model;
  const TensorMap optimized = without_base(model, model.unique_parameters());
  weights = bytes_of_all(model.unique_buffers());
  for (const Layer& layer : model.layers()) {
    Unit own;
    for (const auto& [name, parameter] : layer.parameters) {
      const auto elements = static_cast<double>(parameter.numel());
      const double bytes =
          bytes_as(parameter, optimized.contains(name) ? held_type(setup.run, parameter)
                                                       : parameter.scalar_type());
      own.elements += elements;
      own.weights += bytes;
      if (!parameter.requires_grad()) continue;
      own.gradients += bytes;
      trained_elements += elements;
      largest_trained = std::max(largest_trained, elements);
    }
    weights += own.weights;
    gradients += own.gradients;
    // Blocks are numbered.
    if (layer.name.empty() || std::isdigit(static_cast<unsigned char>(layer.name.back())) == 0) {
      rest = {rest.weights + own.weights, rest.gradients + own.gradients,
              rest.elements + own.elements};
    } else if (own.weights > block.weights) {
      block = own;
    }
  }
  optimizer = bytes_of_state(*setup.optimizer, optimized, setup.run);
  for (const std::shared_ptr<Algorithm>& algorithm : setup.algorithms) {
    if (const Model* const other = algorithm->teacher()) teacher += bytes_of_all(other->weights());
    if (std::ranges::count(algorithm->claims(), Algorithm::kAveragedWeights) == 0) continue;
    for (const auto& [name, parameter] : optimized) averages += bytes_as(parameter, at::kFloat);
  }
}

}  // namespace tactus::detail
