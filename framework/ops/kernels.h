#pragma once

#include <cstdint>
#include <string>

namespace tactus {

/// Which implementation the operations use.
enum class Kernels : std::uint8_t {
  Fused,      ///< Tactus's own, for fp32 on the CPU; other tensors fall back to the reference
  Reference,  ///< plain ATen, on any device
};

namespace ops {

/// Chooses the kernels for this thread until the end of the scope.
class KernelScope {
 public:
  explicit KernelScope(Kernels kernels);
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;
  ~KernelScope();

  static Kernels current();

 private:
  Kernels previous_;
};

/// The vector instruction set that the fused kernels use on this CPU.
std::string instruction_set();

}  // namespace ops
}  // namespace tactus
