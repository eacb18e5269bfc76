#pragma once

#include <hwy/aligned_allocator.h>

#include "ops/cpu/gemm.h"

namespace tactus::ops::cpu {

/// Up to so many rows, a product is bound by reading its weights, as in generation.
inline constexpr std::int64_t kFewRows = 16;

/// A copy in fp32 that is not transposed, which oneDNN multiplies by faster.
class PlainCopy {
 public:
  /// `weights` is transposed or in bf16.
  explicit PlainCopy(const MixedMatrix& weights);

  const Matrix& matrix() const { return matrix_; }

 private:
  hwy::AlignedFreeUniquePtr<float[]> storage_;  // NOLINT(modernize-avoid-c-arrays): Highway's type
  Matrix matrix_{};
};

/// gemm() with a second factor in either type. If that is transposed it is dense, and x is not.
void times_weights(const Matrix& x, const MixedMatrix& weights, const Matrix& out,
                   Output output = Output::Overwrite);

}  // namespace tactus::ops::cpu
