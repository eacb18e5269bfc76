// Preloaded into a Python peer, this gives PyTorch the matrix products that Tactus uses.
#include <dlfcn.h>
#include <dnnl.h>

#include <cstdlib>

#include "ops/cpu/gemm_aten.h"

// BLAS stores by columns and oneDNN by rows, so the factors change places.
// NOLINTNEXTLINE(readability-identifier-naming): BLAS's name
extern "C" void sgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
                       const int* k, const float* alpha, const float* a, const int* a_stride,
                       const float* b, const int* b_stride, const float* beta, float* c,
                       const int* c_stride) {
  static auto* const own_blas = reinterpret_cast<decltype(&sgemm_)>(dlsym(RTLD_NEXT, "sgemm_"));
  const bool transposed = *transpose_b == 't' || *transpose_b == 'T';
  if (own_blas != nullptr &&
      tactus::ops::cpu::aten_is_faster({nullptr, *n, *k, *b_stride, transposed}, {c, *n, *m})) {
    own_blas(transpose_a, transpose_b, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
    return;
  }
  if (dnnl_sgemm(*transpose_b, *transpose_a, *n, *m, *k, *alpha, b, *b_stride, a, *a_stride, *beta,
                 c, *c_stride) != dnnl_success) {
    std::abort();
  }
}
