#include "tactus/ops/batch_norm.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/arguments.h"
#include "ops/cpu/batch_norm.h"
#include "ops/interception/batch_statistics.h"
#include "ops/routing.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

cpu::MixedMatrix pixel_rows(const at::Tensor& x) {
  return {elements(x), x.numel() / x.size(1), x.size(1)};
}

// The mean and the variance to normalise by.
std::pair<at::Tensor, at::Tensor> take_statistics(const at::Tensor& x,
                                                  const BatchNormState& state) {
  if (!state.is_training) return {state.running_mean.clone(), state.running_var};
  const at::Tensor mean = at::empty_like(state.running_mean);
  const at::Tensor variance = at::empty_like(mean);
  const cpu::MixedMatrix rows = pixel_rows(x);
  cpu::column_moments(rows, floats(mean), floats(variance));
  const auto count = static_cast<double>(rows.rows);
  state.running_mean.lerp_(mean, state.momentum);
  state.running_var.lerp_(variance * (count / (count - 1)), state.momentum);
  return {mean, variance};
}

struct FusedBatchNorm : torch::autograd::Function<FusedBatchNorm> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias, const std::optional<at::Tensor>& residual,
                            const BatchNormState& state, bool has_relu) {
    const auto [mean, variance] = take_statistics(x, state);
    const at::Tensor inverse_deviation = (variance + state.epsilon).rsqrt_();
    const at::Tensor scale = weight * inverse_deviation;
    at::Tensor out = at::empty_like(x, at::MemoryFormat::ChannelsLast);
    cpu::batch_norm({pixel_rows(x), floats(mean), floats(scale), floats(bias), has_relu},
                    elements(residual.value_or(at::Tensor())), elements(out));
    context->saved_data["is_training"] = state.is_training;
    context->saved_data["has_relu"] = has_relu;
    context->save_for_backward(
        {x, mean, scale, bias, inverse_deviation, residual ? out : at::Tensor()});
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& out = saved[5];
    const at::Tensor grad_out = channels_last(grads[0]);
    const at::Tensor grad_x = at::empty_like(x, at::MemoryFormat::ChannelsLast);
    const at::Tensor grad_residual = out.defined() ? at::empty_like(grad_x) : at::Tensor();
    const at::Tensor grad_weight = at::empty_like(saved[1]);
    const at::Tensor grad_bias = at::empty_like(saved[1]);
    cpu::batch_norm_backward({pixel_rows(x), floats(saved[1]), floats(saved[2]), floats(saved[3]),
                              context->saved_data["has_relu"].toBool()},
                             floats(saved[4]), context->saved_data["is_training"].toBool(),
                             elements(out),
                             {elements(grad_out), elements(grad_x), elements(grad_residual),
                              floats(grad_weight), floats(grad_bias)});
    return {grad_x, grad_weight, grad_bias, grad_residual, {}, {}};
  }
};

}  // namespace

at::Tensor batch_norm(const at::Tensor& x, const BatchNormState& state,
                      const BatchNormEpilogue& epilogue) {
  expect_shape("batch_norm", "x", x, {kAnySize, kAnySize, kAnySize, kAnySize});
  bool suits_kernel = x.numel() > 0 && x.scalar_type() != at::kHalf;
  for (const auto& [name, tensor] : {std::pair("weight", state.weight),
                                     {"bias", state.bias},
                                     {"running_mean", state.running_mean},
                                     {"running_var", state.running_var}}) {
    expect_shape("batch_norm", name, tensor, {x.size(1)});
    suits_kernel &= tensor.scalar_type() == at::kFloat && tensor.is_contiguous();
  }
  const at::Tensor& residual = epilogue.residual;
  if (residual.defined()) expect_shape("batch_norm", "residual", residual, x.sizes());

  const bool is_shared = state.is_training && !may_use_own_batch_statistics();
  BatchNormState used = state;
  used.is_training &= is_shared || x.numel() > x.size(1);
  if (!is_shared && suits_kernel && takes_cpu_route({x, state.weight, residual})) {
    std::optional<at::Tensor> added;
    if (residual.defined()) added = channels_last(residual.to(x.scalar_type()));
    return FusedBatchNorm::apply(channels_last(x), used.weight, used.bias, added, used,
                                 epilogue.relu);
  }
  at::Tensor out = at::batch_norm(x, used.weight, used.bias, used.running_mean, used.running_var,
                                  used.is_training, used.momentum, used.epsilon,
                                  /*cudnn_enabled=*/true);
  if (residual.defined()) out = out + residual.to(out.scalar_type());
  return epilogue.relu ? out.relu_() : out;
}

}  // namespace tactus::ops
