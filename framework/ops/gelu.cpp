#include "tactus/ops/gelu.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "tactus/ops/arguments.h"
#include "tactus/ops/autocast.h"
#include "tactus/ops/cpu/kernels.h"
#include "tactus/ops/cuda/operations.h"
#include "tactus/ops/routing.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

template <bool kGated>
struct FusedBiasGelu : torch::autograd::Function<FusedBiasGelu<kGated>> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& bias) {
    context->save_for_backward({x, bias});
    at::Tensor out = x.new_empty({x.size(0), kGated ? x.size(1) / 2 : x.size(1)});
    (kGated ? cpu::bias_geglu : cpu::bias_gelu)(matrix(x), floats(bias), matrix(out));
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& bias = saved[1];
    const at::Tensor grad_x = at::empty_like(x);
    const at::Tensor grad_bias = at::empty_like(bias);
    (kGated ? cpu::bias_geglu_backward : cpu::bias_gelu_backward)(
        matrix(x), floats(bias), matrix(grads[0].contiguous()), matrix(grad_x), floats(grad_bias));
    return {grad_x, grad_bias};
  }
};

template <bool kGated>
at::Tensor routed_gelu(const at::Tensor& x, const at::Tensor& given_bias) {
  const at::Tensor bias = given_bias.defined() ? given_bias : x.new_zeros({x.size(1)}, at::kFloat);
  const std::int64_t width = kGated ? x.size(1) / 2 : x.size(1);
  const Route route = route_for(Operation::Gelu, {x, bias});
  if (route == Route::Gpu && cuda::takes_width(width)) {
    const auto on_gpu = [&] { return cuda::bias_gelu(x, bias, kGated); };
    if (const auto out = try_gpu_route(Operation::Gelu, on_gpu)) return *out;
  }
  if (route == Route::Cpu) {
    return FusedBiasGelu<kGated>::apply(widened(x).contiguous(), widened(bias).contiguous())
        .to(x.scalar_type());
  }
  const at::Tensor sum = widened(x) + bias;
  const at::Tensor gate = at::gelu(sum.narrow(1, 0, width));
  return (kGated ? gate * sum.narrow(1, width, width) : gate).to(x.scalar_type());
}

}  // namespace

at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias) {
  expect_shape("bias_gelu", "x", x, {kAnySize, kAnySize});
  if (bias.defined()) expect_shape("bias_gelu", "bias", bias, {x.size(1)});
  return routed_gelu<false>(x, bias);
}

at::Tensor bias_geglu(const at::Tensor& x, const at::Tensor& bias) {
  expect_shape("bias_geglu", "x", x, {kAnySize, kAnySize});
  const std::int64_t half = x.size(1) / 2;
  expect_shape("bias_geglu", "x", x, {kAnySize, 2 * half});
  if (bias.defined()) expect_shape("bias_geglu", "bias", bias, {x.size(1)});
  return routed_gelu<true>(x, bias);
}

}  // namespace tactus::ops
