#include "train/step/device_batch.h"

#include <algorithm>

namespace tactus::detail {

BatchWatch::BatchWatch(Batch& batch) : batch_(batch) {
  if (!batch.host_copy) return;
  for (const TensorMap* tensors : {&batch.per_token, &batch.per_sample}) {
    for (const auto& [name, tensor] : *tensors) seen_.emplace_back(tensor, version_of(tensor));
  }
}

std::int64_t BatchWatch::version_of(const at::Tensor& tensor) {
  return tensor.defined() && !tensor.is_inference() ? tensor._version() : 0;
}

bool BatchWatch::has_changed() const {
  auto seen = seen_.begin();
  for (const TensorMap* tensors : {&batch_.per_token, &batch_.per_sample}) {
    for (const auto& [name, tensor] : *tensors) {
      if (seen == seen_.end() || !seen->first.is_same(tensor) ||
          seen->second != version_of(tensor)) {
        return true;
      }
      ++seen;
    }
  }
  return seen != seen_.end() || batch_.offsets != batch_.host_copy->offsets;
}

void BatchWatch::refresh_host_copy() const {
  if (seen_.empty() || !batch_.host_copy || !has_changed()) return;
  Batch copy = batch_;
  copy.host_copy.reset();
  copy.per_token = on_cpu(copy.per_token);
  copy.per_sample = on_cpu(copy.per_sample);
  batch_.host_copy = std::make_shared<Batch>(std::move(copy));
}

}  // namespace tactus::detail
