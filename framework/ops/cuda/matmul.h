#pragma once

#include <c10/core/ScalarType.h>

#include <compare>
#include <cstdint>

namespace tactus::ops::cuda {

/// One call of cuBLASLt, or of the emulator's stand-in for it:
/// out[m, n] = scale × a[m, k] × b[k, n] + bias, with sums in fp32.
struct Matmul {
  /// All that decides which kernel is best.
  struct Shape {
    std::int64_t m, n, k;
    /// The distances between stored rows.
    std::int64_t a_stride, b_stride, out_stride;
    bool a_transposed, b_transposed, has_bias, accumulates;
    c10::ScalarType factor_type, out_type;

    auto operator<=>(const Shape&) const = default;
  } shape;
  const void *a, *b, *bias;
  void* out;
  float scale;
};

}  // namespace tactus::ops::cuda
