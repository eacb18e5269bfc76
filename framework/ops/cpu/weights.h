#pragma once

#include <hwy/aligned_allocator.h>

#include "tactus/ops/cpu/gemm.h"

namespace tactus::ops::cpu {

/// As a Matrix, but in fp32 or in bf16.
struct Weights {
  const void* data;
  bool is_bf16;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t stride = columns;
  bool transposed = false;

  Weights t() const { return {data, is_bf16, columns, rows, stride, !transposed}; }
  /// Only for a matrix that is not transposed.
  Weights some_rows(std::int64_t first, std::int64_t count) const {
    return {static_cast<const char*>(data) + (first * stride * (is_bf16 ? 2 : 4)), is_bf16, count,
            columns, stride};
  }
};

/// A copy in fp32 that is not transposed, which oneDNN multiplies by faster.
class PlainCopy {
 public:
  /// `weights` is transposed or in bf16.
  explicit PlainCopy(const Weights& weights);

  const Matrix& matrix() const { return matrix_; }

 private:
  hwy::AlignedFreeUniquePtr<float[]> storage_;  // NOLINT(modernize-avoid-c-arrays): Highway's type
  Matrix matrix_{};
};

/// gemm() of activations, which are not transposed, with dense weights. It computes in fp32.
void times_weights(const Matrix& x, const Weights& weights, const Matrix& out,
                   Output output = Output::Overwrite);

}  // namespace tactus::ops::cpu
