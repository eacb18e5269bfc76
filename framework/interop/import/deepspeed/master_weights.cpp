#include "interop/import/deepspeed/master_weights.h"

#include <ATen/core/Tensor.h>

#include <algorithm>

#include "interop/import/torch_tensor_reader.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

// Finds whose values lie end to end in a flat tensor: each weight is its master, rounded.
class MasterMatcher {
 public:
  // `names` are in the module's order, which is usually also that within a group.
  MasterMatcher(std::vector<std::string> names, TensorMap& weights)
      : waiting_(std::move(names)), weights_(weights) {}

  bool match(at::Tensor rest) {
    while (rest.numel() > 0) {
      const auto fits = [&](const std::string& name) {
        const at::Tensor& weight = weights_.at(name);
        return weight.numel() > 0 && weight.numel() <= rest.numel() &&
               rest.narrow(0, 0, weight.numel()).to(weight.scalar_type()).equal(weight.flatten());
      };
      const auto found = std::ranges::find_if(waiting_, fits);
      if (found == waiting_.end()) return false;
      const at::Tensor rounded = weights_.at(*found);
      const at::Tensor master = rest.narrow(0, 0, rounded.numel()).view(rounded.sizes());
      rest = rest.slice(0, rounded.numel());
      // The search goes on after this one, and a tied weight has several names.
      std::ranges::rotate(waiting_, found);
      std::erase_if(waiting_, [&](const std::string& name) {
        at::Tensor& weight = weights_.at(name);
        const bool is_it = weight.const_data_ptr() == rounded.const_data_ptr() &&
                           weight.sizes() == rounded.sizes();
        if (is_it) weight = master;
        return is_it;
      });
    }
    return true;
  }

 private:
  std::vector<std::string> waiting_;
  TensorMap& weights_;
};

}  // namespace

void use_master_weights(TorchFile& file, const Pickled& optimizer, TensorMap& weights) {
  // The unfused optimizer has a list of tensors for each group.
  std::vector<const Pickled*> masters;
  for (const Pickled* const group :
       optimizer.first_of({"fp32_groups_flat", "fp32_groups"}).as_list()) {
    std::ranges::copy(group->as_list(), std::back_inserter(masters));
  }
  std::vector<std::string> names;
  for (const auto& [key, value] : file.root()["module"].members()) {
    if (weights.contains(key->text)) names.emplace_back(key->text);
  }

  TensorMap precise = weights;
  MasterMatcher matcher(std::move(names), precise);
  TorchTensorReader reader(file);
  for (const Pickled* const master : masters) {
    if (matcher.match(reader.read(*master, "the fp32 weights").flatten())) continue;
    log::warning(
        "{}: the optimizer's fp32 weights do not match the model's, so the rounded ones are used",
        file.path().string());
    return;
  }
  if (masters.empty()) return;
  for (const auto& [name, weight] : precise) {
    weights[name] = weight.is_floating_point() ? weight.to(at::kFloat) : weight;
  }
}

}  // namespace tactus::detail
