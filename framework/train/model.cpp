#include "tactus/train/model.h"

#include <unordered_set>

namespace tactus {
namespace {

TensorMap without_repeats(const torch::OrderedDict<std::string, at::Tensor>& named) {
  TensorMap tensors;
  std::unordered_set<const void*> seen;
  for (const auto& item : named) {
    if (item.value().defined() && seen.insert(item.value().unsafeGetTensorImpl()).second) {
      tensors[item.key()] = item.value();
    }
  }
  return tensors;
}

}  // namespace

std::vector<double> Model::loss_weights(const Batch& batch) const {
  return {static_cast<double>(batch.samples())};
}

TensorMap Model::unique_parameters() const { return without_repeats(named_parameters()); }

TensorMap Model::unique_buffers() const { return without_repeats(named_buffers()); }

TensorMap Model::weights() const {
  TensorMap tensors = unique_parameters();
  tensors.merge(unique_buffers());
  return tensors;
}

}  // namespace tactus
