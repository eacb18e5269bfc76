// oneDNN, not the MKL behind at::mm: MKL leaves AVX-512 unused on AMD processors.
#include "tactus/ops/cpu/gemm.h"

#include <dnnl.h>

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"

namespace tactus::ops::cpu {

void gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output, float scale) {
  if (c.rows == 0 || c.columns == 0) return;
  if (a.columns == 0) {
    if (output == Output::Accumulate) return;
    for (std::int64_t i = 0; i < c.rows; ++i) std::fill_n(c.row(i), c.columns, 0.0F);
    return;
  }
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', c.rows, c.columns, a.columns,
                 scale, a.data, a.stride, b.data, b.stride,
                 output == Output::Accumulate ? 1.0F : 0.0F, c.data, c.stride);
  if (status != dnnl_success) {
    throw Error(std::format("gemm: oneDNN gave status {} for {} x {} x {}",
                            static_cast<int>(status), c.rows, a.columns, c.columns));
  }
}

std::string_view gemm_library() { return "oneDNN"; }

}  // namespace tactus::ops::cpu
