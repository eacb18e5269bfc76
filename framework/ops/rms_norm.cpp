#include "tactus/ops/rms_norm.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/kernels.h"
#include "ops/cuda/operations.h"
#include "ops/routing.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Its outputs are the normalized rows and, given a residual, their sums with it.
struct FusedRmsNorm : torch::autograd::Function<FusedRmsNorm> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const std::optional<at::Tensor>& residual, const at::Tensor& weight,
                               double epsilon) {
    const at::Tensor sum = residual ? at::empty_like(*residual) : x;
    const at::Tensor inverse_root = weight.new_empty({x.size(0)});
    const at::Tensor out = at::empty_like(x);
    cpu::rms_norm(
        {elements(x), residual ? floats(*residual) : nullptr, static_cast<float>(epsilon)},
        {mixed(sum), floats(inverse_root), floats(weight)}, elements(out));
    context->save_for_backward({sum, inverse_root, weight});
    return residual ? variable_list{out, sum} : variable_list{out};
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor grad_out = grads[0].contiguous();
    const at::Tensor grad_sum = grads.size() > 1 ? grads[1].contiguous() : at::Tensor();
    const at::Tensor grad_x = at::empty_like(grad_out);
    const bool is_apart = grad_sum.defined() && grad_sum.dtype() != grad_x.dtype();
    const at::Tensor grad_residual = is_apart ? at::empty_like(grad_sum) : at::Tensor();
    const at::Tensor grad_weight = at::empty_like(saved[2]);
    cpu::rms_norm_backward({mixed(saved[0]), floats(saved[1]), floats(saved[2])},
                           {elements(grad_out), floats(grad_sum), elements(grad_x),
                            floats(grad_residual), floats(grad_weight)});
    return {grad_x, grad_sum.defined() && !is_apart ? grad_x : grad_residual, grad_weight, {}};
  }
};

// `residual` may be undefined, and the result's stream then means nothing.
Forked routed_rms_norm(const at::Tensor& x, const at::Tensor& residual, const at::Tensor& weight,
                       double epsilon) {
  expect_shape("rms_norm", "x", x, {kAnySize, kAnySize});
  expect_shape("rms_norm", "weight", weight, {x.size(1)});
  const Route route = route_for(Operation::RmsNorm, {x, residual, weight});
  if (route == Route::Gpu && cuda::takes_width(x.size(1)) && x.size(1) <= cuda::kWidestLayerNorm) {
    const auto on_gpu = [&] { return cuda::add_rms_norm(x, residual, weight, epsilon); };
    if (const auto out = try_gpu_route(Operation::RmsNorm, on_gpu)) return *out;
  }
  if (route == Route::Cpu) {
    const variable_list out = FusedRmsNorm::apply(for_cpu_kernels(x), if_defined(widened(residual)),
                                                  widened(weight).contiguous(), epsilon);
    return {out.back(), out[0].to(x.scalar_type())};
  }
  const at::Tensor sum = residual.defined() ? widened(x) + residual : widened(x);
  const at::Tensor normalized = sum * (sum.square().mean(1, /*keepdim=*/true) + epsilon).rsqrt();
  return {sum, (normalized * weight).to(x.scalar_type())};
}

}  // namespace

at::Tensor rms_norm(const at::Tensor& x, const at::Tensor& weight, double epsilon) {
  return routed_rms_norm(x, {}, weight, epsilon).for_products;
}

Forked add_rms_norm(const at::Tensor& x, const at::Tensor& residual, const at::Tensor& weight,
                    double epsilon) {
  expect_shape("add_rms_norm", "residual", residual, x.sizes());
  return routed_rms_norm(x, residual, weight, epsilon);
}

}  // namespace tactus::ops
