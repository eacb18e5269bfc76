#include "tactus/weights/weight_matching.h"

#include <ATen/core/Tensor.h>

#include "core/strings.h"
#include "weights/lazy_tensor.h"

namespace tactus {

std::string WeightMismatch::describe() const {
  std::vector<std::string> parts;
  if (!missing.empty()) parts.push_back("missing: " + detail::brief_list(missing));
  if (!unexpected.empty()) parts.push_back("unexpected: " + detail::brief_list(unexpected));
  if (!misshapen.empty()) parts.push_back("of another shape: " + detail::brief_list(misshapen));
  return detail::join(parts, "; ");
}

namespace detail {

WeightMismatch compare_weights(const TensorMap& model, const TensorMap& stored,
                               const std::vector<std::string>& ignore) {
  WeightMismatch mismatch;
  for (const auto& [name, tensor] : model) {
    if (matches_any(ignore, name)) continue;
    const auto found = stored.find(name);
    if (found == stored.end()) {
      mismatch.missing.push_back(name);
    } else if (found->second.sizes() != tensor.sizes()) {
      mismatch.misshapen.push_back(name);
    }
  }
  for (const auto& [name, tensor] : stored) {
    if (!model.contains(name) && !matches_any(ignore, name)) mismatch.unexpected.push_back(name);
  }
  return mismatch;
}

void copy_weights(const TensorMap& model, const TensorMap& stored,
                  const std::vector<std::string>& ignore) {
  for (const auto& [name, tensor] : model) {
    const auto found = stored.find(name);
    if (found == stored.end() || found->second.sizes() != tensor.sizes()) continue;
    if (!matches_any(ignore, name)) copy_values(tensor, found->second);
  }
}

TensorMap detached_copy(const TensorMap& tensors) {
  TensorMap copy;
  for (const auto& [name, tensor] : tensors) {
    copy[name] = tensor.detach().to(at::kCPU, tensor.scalar_type(), /*non_blocking=*/false,
                                    /*copy=*/true, at::MemoryFormat::Contiguous);
  }
  return copy;
}

}  // namespace detail
}  // namespace tactus
