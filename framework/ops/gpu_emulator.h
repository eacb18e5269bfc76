#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <typeinfo>

namespace tactus::ops {

/// Stands in for a GPU in the tests. While one lives, the CPU counts as a GPU: its tensors take the
/// GPU's routes, and what those ask of CUDA is asked of this object.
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

  /// `kernel` is one of those in cuda/kernels.inc.
  virtual void launch(const std::type_info& type, const void* kernel) = 0;
  virtual at::Tensor upload(const at::Tensor& tensor) = 0;
  /// Begins to copy one number to the host, and returns what waits for it.
  virtual std::function<double()> download(const at::Tensor& scalar) = 0;
  /// Returns what replays the launches of `work`, as a CUDA graph would.
  virtual std::function<void()> capture(const std::function<void()>& work) = 0;
};

}  // namespace tactus::ops
