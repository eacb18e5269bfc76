#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <memory>

namespace tactus::ops::cuda {

/// Captures CUDA graphs that share their memory. It must not capture again after a failure, since
/// LibTorch cannot reopen a pool whose last graph is gone.
class GraphPool {
 public:
  using Work = std::function<void()>;

  explicit GraphPool(c10::Device device);

  /// Does the work on the stream that captures. Libraries make their handles and workspaces at the
  /// first call on a stream, which a capture does not allow.
  void warm_up(const Work& work) const;
  /// Records what `work` launches without running it, and returns what replays that.
  Work capture(const Work& work) const;

 private:
  struct OnCuda;

  /// Null on an emulated GPU.
  std::shared_ptr<const OnCuda> cuda_;
};

}  // namespace tactus::ops::cuda
