#pragma once

#include <map>
#include <string>

#include "tactus/ops/gpu_emulator.h"

namespace tactus::test {

/// A GPU made of the CPU. It runs Tactus's kernels with a real block's lanes, and has stand-ins for
/// flash attention and cuDNN's.
class EmulatedGpu final : public ops::GpuEmulator {
 public:
  /// The routes that failed on it are enabled again.
  ~EmulatedGpu() override;
  static EmulatedGpu& current() { return dynamic_cast<EmulatedGpu&>(required()); }

  void launch(const std::type_info& type, const void* kernel) override;

  /// Only the stand-ins for attention can be made to miscompute.
  enum class Fault : std::uint8_t { None, Throws, Miscomputes };
  /// `name` is "flash", "cudnn", or that of a kernel without its template arguments.
  void inject(const std::string& name, Fault fault) { faults_[name] = fault; }
  /// Throws if that is the fault.
  Fault fault_of(const std::string& name) const;

 private:
  std::map<std::string, Fault> faults_;
};

}  // namespace tactus::test
