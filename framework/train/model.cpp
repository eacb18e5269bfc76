#include "tactus/train/model.h"

#include <algorithm>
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

std::string Model::layer_of(const std::string& parameter) const {
  return parameter.substr(0, parameter.rfind('.'));
}

std::vector<Layer> Model::layers() const {
  const TensorMap unique = unique_parameters();
  std::vector<Layer> all;
  for (const auto& parameter : named_parameters()) {
    if (!unique.contains(parameter.key())) continue;
    const std::string name = layer_of(parameter.key());
    auto layer = std::ranges::find(all, name, &Layer::name);
    if (layer == all.end()) layer = all.insert(layer, {name});
    layer->parameters[parameter.key()] = parameter.value();
  }
  return all;
}

}  // namespace tactus
