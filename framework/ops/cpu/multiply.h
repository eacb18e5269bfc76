#pragma once

#include "ops/cpu/onednn_matmul.h"

namespace tactus::ops::cpu {

/// c = a × b, or c += that, in a's type and with sums in fp32. If `a` is in bf16, then so is `b`;
/// otherwise `c` is in fp32. At most one factor is transposed, and `b` is then dense. Without
/// has_bf16_products() it widens bf16 factors, which rounds no differently but is slower than fp32.
void multiply(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
              Output output = Output::Overwrite);
/// c = a × b, with `bias` added to each row before c is rounded.
void multiply_add_bias(const MixedMatrix& a, const MixedMatrix& b, float* bias,
                       const MixedMatrix& c);

/// bf16 products are fastest with a multiple of so many tokens, since those shapes come again.
inline constexpr std::int64_t kRowMultiple = 32;

inline std::int64_t padded_row_count(std::int64_t rows) {
  return (rows + kRowMultiple - 1) / kRowMultiple * kRowMultiple;
}

}  // namespace tactus::ops::cpu
