#pragma once

#include "tactus/ops/cpu/gemm.h"

namespace tactus::ops::cpu {

/// c = a × b, or c += that, in a's type and with sums in fp32. If `a` is in bf16, then so is `b`;
/// otherwise `c` is in fp32. At most one factor is transposed, and `b` is then dense.
void multiply(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
              Output output = Output::Overwrite);

/// Whether the processor has bf16 instructions, and this build has oneDNN to use them. If not,
/// multiply() widens its factors, which rounds no differently but is slower than fp32.
bool has_bf16_products();

/// multiply() by oneDNN's primitive, for two factors in fp32 or with has_bf16_products() in bf16.
/// It throws in a build without oneDNN.
void onednn_matmul(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c, Output output);

}  // namespace tactus::ops::cpu
