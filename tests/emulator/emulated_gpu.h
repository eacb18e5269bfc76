#pragma once

#include "tactus/ops/gpu_emulator.h"

namespace tactus::test {

/// A GPU made of the CPU. It runs Tactus's kernels with a real block's lanes.
class EmulatedGpu final : public ops::GpuEmulator {
 public:
  void launch(const std::type_info& type, const void* kernel) override;
};

}  // namespace tactus::test
