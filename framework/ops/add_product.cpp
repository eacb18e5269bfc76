#include "ops/add_product.h"

#include <ATen/ATen.h>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/onednn_matmul.h"
#include "ops/routing.h"

namespace tactus::ops {

at::Tensor add_product(const at::Tensor& c, const at::Tensor& a, const at::Tensor& b, double beta,
                       double alpha) {
  if (route_for(Operation::Linear, {a, b, c}) != Route::Cpu ||
      (a.scalar_type() == at::kBFloat16 && cpu::has_bf16_products())) {
    return c.defined() ? at::addmm(c, a, b, beta, alpha) : a.mm(b).mul_(alpha);
  }
  const auto dense = [](const at::Tensor& factor) {
    return widened(factor.is_non_overlapping_and_dense() ? factor : factor.contiguous());
  };
  const at::Tensor left = dense(a);
  const at::Tensor right = dense(b);
  const at::Tensor sum =
      c.defined() ? widened(c).contiguous() * beta : left.new_empty({a.size(0), b.size(1)});
  cpu::gemm(cpu::as_fp32(mixed(left)), cpu::as_fp32(mixed(right)), matrix(sum),
            c.defined() ? cpu::Output::Accumulate : cpu::Output::Overwrite,
            static_cast<float>(alpha));
  return sum.to(a.scalar_type());
}

}  // namespace tactus::ops
