#pragma once

#include <memory>

#include "ops/gpu.h"
#include "tactus/data/batch.h"

namespace tactus::detail {

/// For a loader's thread: makes the batch's memory such that a GPU can fetch it by itself.
inline void pin(Batch& batch, c10::Device device) {
  if (device.is_cpu()) return;
  ops::use_gpu(device);
  for (TensorMap* tensors : {&batch.per_token, &batch.per_sample}) {
    for (auto& [name, tensor] : *tensors) {
      tensor = tensor.contiguous(tensor.suggest_memory_format()).pin_memory();
    }
  }
}

inline void move_to_device(Batch& batch, c10::Device device) {
  if (!ops::is_gpu(device) || batch.host_copy) return;
  batch.host_copy = std::make_shared<Batch>(batch);
  const ops::CopyStream stream(device);
  for (TensorMap* tensors : {&batch.per_token, &batch.per_sample}) {
    for (auto& [name, tensor] : *tensors) tensor = stream.upload(tensor);
  }
}

inline TensorMap on_cpu(TensorMap tensors) {
  for (auto& [name, tensor] : tensors) {
    if (tensor.defined()) tensor = tensor.cpu();
  }
  return tensors;
}

/// Notices when an algorithm changes a batch that is on a GPU.
class BatchWatch {
 public:
  explicit BatchWatch(Batch& batch);

  /// If the batch has changed, this waits for the GPU and copies it back.
  void refresh_host_copy() const;

 private:
  static std::int64_t version_of(const at::Tensor& tensor);
  bool has_changed() const;

  Batch& batch_;
  std::vector<std::pair<at::Tensor, std::int64_t>> seen_;
};

}  // namespace tactus::detail
