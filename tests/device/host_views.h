#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_map>
#include <utility>

namespace tactus::test {

/// Shows the device's tensors to a CPU kernel, and brings back what that makes. Nothing is copied,
/// and tensors that share memory on one side share it on the other.
class HostViews {
 public:
  /// A tensor of the CPU over the same memory. One that is not on the device is left as it is.
  at::Tensor to_host(const at::Tensor& tensor);
  c10::Storage to_host(const c10::Storage& storage);

  /// Repeats on the device's tensors what the kernel did to the shape or the storage of their
  /// views.
  void write_back();
  /// The tensor that `result` is the view of, or else a new one that takes its memory over.
  at::Tensor to_device(const at::Tensor& result);

 private:
  template <class T>
  struct Sides {
    T device;
    T host;
  };

  c10::Storage to_device(const c10::Storage& host);

  // Each pair is under the addresses of both its sides.
  std::unordered_map<const c10::TensorImpl*, Sides<at::Tensor>> tensors_;
  std::unordered_map<const c10::StorageImpl*, Sides<c10::Storage>> storages_;
};

/// It does not keep the memory alive.
inline at::Tensor host_view(const at::Tensor& tensor) { return HostViews().to_host(tensor); }

}  // namespace tactus::test
