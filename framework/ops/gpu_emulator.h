#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <typeinfo>

#include "ops/gpu.h"

namespace tactus::ops {

/// Stands in for a GPU in the tests. While one lives, its device() counts as a GPU: tensors there
/// take the GPU's routes, and what those ask of CUDA is asked of this object.
class GpuEmulator {
 public:
  GpuEmulator();
  GpuEmulator(const GpuEmulator&) = delete;
  GpuEmulator& operator=(const GpuEmulator&) = delete;
  virtual ~GpuEmulator();

  /// Null if there is none.
  static GpuEmulator* active();
  /// An Error if there is none.
  static GpuEmulator& required();

  /// The CPU itself, or a device with memory of its own, which then is the process's one GPU.
  virtual c10::Device device() { return c10::kCPU; }
  virtual GpuMemory memory() { return {}; }
  /// Whether a run should begin by checking the routes, which is slow on the host.
  virtual bool may_be_faulty() const = 0;
  /// Where its kernels find a tensor.
  virtual void* address_of(const at::Tensor& tensor) { return tensor.data_ptr(); }

  /// `kernel` is one of those in cuda/kernels.inc.
  virtual void launch(const std::type_info& type, const void* kernel) = 0;
  /// Only where device() is the CPU, since LibTorch then has nothing to copy.
  virtual at::Tensor upload(const at::Tensor& tensor) = 0;
  /// The same. Begins to copy one number to the host, and returns what waits for it.
  virtual std::function<double()> download(const at::Tensor& scalar) = 0;
  /// Returns what replays the launches of `work`, as a CUDA graph would.
  virtual std::function<void()> capture(const std::function<void()>& work) = 0;
};

}  // namespace tactus::ops
