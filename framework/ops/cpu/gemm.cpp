#include "ops/cpu/gemm.h"

#include <algorithm>

#include "ops/cpu/gemm_aten.h"

#ifdef TACTUS_ONEDNN
#include <dnnl.h>

#include <format>

#include "ops/cpu/parallel.h"
#include "tactus/core/errors.h"
#endif

namespace tactus::ops::cpu {
namespace {

#ifdef TACTUS_ONEDNN
constexpr std::string_view kLibrary = "oneDNN";

void onednn_gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output, float scale) {
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', c.rows, c.columns, a.columns,
                 scale, a.data, a.stride, b.data, b.stride,
                 output == Output::Accumulate ? 1.0F : 0.0F, c.data, c.stride);
  if (status != dnnl_success) {
    throw Error(std::format("gemm: oneDNN gave status {} for {} x {} x {}",
                            static_cast<int>(status), c.rows, a.columns, c.columns));
  }
}

void library_gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output, float scale) {
  if (aten_is_faster(a, c)) {
    aten_gemm(a, b, c, output, scale);
  } else if (has_avx512()) {
    parallel_bands(c.rows, [&](Range band) {
      const std::int64_t count = band.end - band.begin;
      onednn_gemm(a.some_rows(band.begin, count), b, c.some_rows(band.begin, count), output, scale);
    });
  } else {
    // oneDNN's AVX2 kernels are about 5% slower on bands.
    onednn_gemm(a, b, c, output, scale);
  }
}
#else
constexpr std::string_view kLibrary = "LibTorch's BLAS";
constexpr auto library_gemm = aten_gemm;
#endif

}  // namespace

void gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output, float scale) {
  if (c.rows == 0 || c.columns == 0) return;
  if (a.columns > 0) {
    library_gemm(a, b, c, output, scale);
  } else if (output == Output::Overwrite) {
    for (std::int64_t i = 0; i < c.rows; ++i) std::fill_n(c.row(i), c.columns, 0.0F);
  }
}

std::string_view gemm_library() { return kLibrary; }

}  // namespace tactus::ops::cpu
