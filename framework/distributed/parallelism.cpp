#include "distributed/parallelism.h"

#include <utility>

namespace tactus::detail {

Parallelism::Parallelism(Parts parts)
    : weights_(parts.partition),
      gradients_(parts.partition),
      updates_(parts.partition),
      parts_(std::move(parts)) {}

TensorMap Parallelism::tensors_to_update() const {
  TensorMap tensors;
  for (const auto& [name, tensor] : trained()) tensors[name] = tensor;
  return tensors;
}

std::set<const void*> Parallelism::sum_gradients(std::int64_t /*passes*/) {
  std::set<const void*> with_gradient;
  for (const auto& [name, tensor] : trained()) {
    if (tensor.grad().defined()) with_gradient.insert(tensor.unsafeGetTensorImpl());
  }
  return with_gradient;
}

std::vector<double> Parallelism::finish_gradients(std::int64_t passes) {
  if (parts_.mesh.world->size() == 1) return {};
  const std::set<const void*> with_gradient = sum_gradients(passes);
  std::vector<at::Tensor> parameters;
  std::vector<double> had;
  for (const auto& [name, tensor] : trained()) {
    parameters.push_back(tensor);
    had.push_back(with_gradient.contains(tensor.unsafeGetTensorImpl()) ? 1 : 0);
  }
  parts_.tensor_parallel->unify_gradients(parameters);
  return had;
}

bool Parallelism::has_every_gradient(const std::vector<double>& had) const {
  for (std::size_t i = 0; i < had.size(); ++i) {
    if (had[i] == 0 && trained()[i].tensor.requires_grad()) return false;
  }
  return true;
}

void Parallelism::drop_unused_gradients(const std::vector<double>& had) const {
  for (std::size_t i = 0; i < had.size(); ++i) {
    if (had[i] == 0) trained()[i].tensor.mutable_grad().reset();
  }
}

}  // namespace tactus::detail
