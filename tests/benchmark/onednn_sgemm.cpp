// Preloaded into a Python peer, this gives PyTorch the matrix product that Tactus uses.
#include <dnnl.h>

#include <cstdlib>

// BLAS stores by columns and oneDNN by rows, so the factors change places.
// NOLINTNEXTLINE(readability-identifier-naming): BLAS's name
extern "C" void sgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
                       const int* k, const float* alpha, const float* a, const int* a_stride,
                       const float* b, const int* b_stride, const float* beta, float* c,
                       const int* c_stride) {
  if (dnnl_sgemm(*transpose_b, *transpose_a, *n, *m, *k, *alpha, b, *b_stride, a, *a_stride, *beta,
                 c, *c_stride) != dnnl_success) {
    std::abort();
  }
}
