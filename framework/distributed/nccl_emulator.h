#pragma once

#include <memory>

namespace tactus::detail {

class ProcessGroup;

/// What a GpuEmulator with a device of its own also is, to stand in for NCCL in the tests.
class NcclEmulator {
 public:
  virtual ~NcclEmulator() = default;

  /// A group like `host` that also takes the device's tensors.
  virtual std::shared_ptr<ProcessGroup> with_nccl(std::shared_ptr<ProcessGroup> host) = 0;
};

}  // namespace tactus::detail
