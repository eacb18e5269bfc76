#include "tactus/ops/activation.h"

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

struct FusedActivation : torch::autograd::Function<FusedActivation> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& bias,
                            Nonlinearity kind) {
    context->save_for_backward({x, bias});
    context->saved_data["kind"] = static_cast<std::int64_t>(kind);
    at::Tensor out = x.new_empty({x.size(0), is_gated(kind) ? x.size(1) / 2 : x.size(1)});
    cpu::activate(kind, mixed(x), floats(bias), mixed(out));
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& bias = saved[1];
    const at::Tensor grad_x = at::empty_like(x);
    const at::Tensor grad_bias = at::empty_like(bias);
    const auto kind = static_cast<Nonlinearity>(context->saved_data["kind"].toInt());
    cpu::activate_backward(kind, mixed(x), floats(bias), mixed(grads[0].contiguous()),
                           mixed(grad_x), floats(grad_bias));
    return {grad_x, grad_bias, {}};
  }
};

at::Tensor ungated_reference(Nonlinearity kind, const at::Tensor& x) {
  if (kind == Nonlinearity::Swiglu) return at::silu(x);
  return at::gelu(x, kind == Nonlinearity::TanhGelu ? "tanh" : "none");
}

}  // namespace

at::Tensor activate(const at::Tensor& x, const at::Tensor& given_bias, Nonlinearity kind) {
  expect_shape("activate", "x", x, {kAnySize, kAnySize});
  const std::int64_t width = is_gated(kind) ? x.size(1) / 2 : x.size(1);
  if (is_gated(kind)) expect_shape("activate", "x", x, {kAnySize, 2 * width});
  if (given_bias.defined()) expect_shape("activate", "bias", given_bias, {x.size(1)});

  const Route route = route_for(Operation::Activation, {x, given_bias});
  if (route == Route::Gpu && cuda::takes_width(width)) {
    const auto on_gpu = [&] { return cuda::activate(kind, x, given_bias); };
    if (const auto out = try_gpu_route(Operation::Activation, on_gpu)) return *out;
  }
  const at::Tensor bias = given_bias.defined() ? given_bias : x.new_zeros({x.size(1)}, at::kFloat);
  if (route == Route::Cpu) {
    return FusedActivation::apply(for_cpu_kernels(x), widened(bias).contiguous(), kind)
        .to(x.scalar_type());
  }
  const at::Tensor sum = widened(x) + bias;
  const at::Tensor gate = ungated_reference(kind, sum.narrow(1, 0, width));
  return (is_gated(kind) ? gate * sum.narrow(1, width, width) : gate).to(x.scalar_type());
}

}  // namespace tactus::ops
