#pragma once

#include <cstdint>
#include <string>

namespace tactus {

/// Which implementation the operations use.
enum class Kernels : std::uint8_t {
  Fused,      ///< Tactus's own, for fp32, bf16 and fp16; other types take the reference
  Reference,  ///< plain ATen, on any device
};

/// The type of matmuls, whatever type the weights are held in.
enum class Precision : std::uint8_t {
  Fp32,
  Bf16,
  Fp16,
  Auto,  ///< for RunOptions only: bf16 on a device that has it, and otherwise fp32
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

/// The vector instruction set and the library for matmuls that the CPU's kernels use.
std::string cpu_kernels_description();

}  // namespace ops
}  // namespace tactus
