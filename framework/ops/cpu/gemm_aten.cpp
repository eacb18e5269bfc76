#include "ops/cpu/gemm_aten.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/from_blob.h>

#include "ops/autocast.h"

namespace tactus::ops::cpu {
namespace {

at::Tensor tensor_over(const Matrix& matrix) {
  if (matrix.transposed) return tensor_over(matrix.t()).t();
  return at::from_blob(matrix.data, {matrix.rows, matrix.columns}, {matrix.stride, 1}, at::kFloat);
}

}  // namespace

void aten_gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output, float scale) {
  const NoAutocast in_fp32;
  tensor_over(c).addmm_(tensor_over(a), tensor_over(b), output == Output::Accumulate ? 1 : 0,
                        scale);
}

}  // namespace tactus::ops::cpu
