#include "emulator/matmul_library.h"

#include <ATen/ATen.h>

#include "emulator/call_observer.h"
#include "ops/autocast.h"

namespace tactus::test {
namespace {

at::Tensor matrix_at(const void* address, std::int64_t rows, std::int64_t columns,
                     std::int64_t stride, bool is_transposed, at::ScalarType type) {
  if (is_transposed) std::swap(rows, columns);
  TORCH_CHECK(stride >= columns, "cuBLASLt takes no rows that overlap");
  TORCH_CHECK(reinterpret_cast<std::uintptr_t>(address) % 16 == 0, "a matrix is misaligned");
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): only the result is written
  const at::Tensor stored =
      at::from_blob(const_cast<void*>(address), {rows, columns}, {stride, 1}, type);
  return is_transposed ? stored.t() : stored;
}

}  // namespace

void multiply_on_host(const ops::cuda::Matmul& matmul) {
  const CallObserver::Pause pause;
  const ops::NoAutocast own_types;
  const ops::cuda::Matmul::Shape& shape = matmul.shape;
  const at::ScalarType type = shape.factor_type;
  TORCH_CHECK(shape.out_type == type || (shape.out_type == at::kFloat && !shape.has_bias),
              "cuBLASLt's result is in the factors' type, or without a bias in fp32");
  const at::Tensor a =
      matrix_at(matmul.a, shape.m, shape.k, shape.a_stride, shape.a_transposed, type);
  const at::Tensor b =
      matrix_at(matmul.b, shape.k, shape.n, shape.b_stride, shape.b_transposed, type);
  const at::Tensor out =
      matrix_at(matmul.out, shape.m, shape.n, shape.out_stride, false, shape.out_type);
  const at::Tensor sum = a.to(at::kFloat).mm(b.to(at::kFloat)).mul_(matmul.scale);
  if (shape.accumulates) sum.add_(out);
  if (shape.has_bias) sum.add_(matrix_at(matmul.bias, 1, shape.n, shape.n, false, type));
  out.copy_(sum);
}

}  // namespace tactus::test
