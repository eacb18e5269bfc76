#include "tactus/ops/convolution.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/winograd.h"
#include "ops/routing.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

cpu::WinogradProblem winograd_problem(const at::Tensor& x, std::int64_t out) {
  return {x.size(0), x.size(2), x.size(3), x.size(1), out};
}

at::Tensor empty_channels_last(at::IntArrayRef shape) {
  return at::empty(shape, at::TensorOptions(at::kFloat), at::MemoryFormat::ChannelsLast);
}

struct WinogradConvolution : torch::autograd::Function<WinogradConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& weight) {
    const cpu::WinogradProblem problem = winograd_problem(x, weight.size(0));
    const at::Tensor filters = x.new_empty({problem.filter_size()});
    at::Tensor out = empty_channels_last({x.size(0), weight.size(0), x.size(2), x.size(3)});
    cpu::winograd_convolve(problem, floats(x), floats(channels_last(weight)), floats(filters),
                           floats(out));
    context->save_for_backward({x, filters});
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor grad_out = channels_last(grads[0]);
    const cpu::WinogradProblem problem = winograd_problem(x, grad_out.size(1));
    variable_list results(2);
    if (context->needs_input_grad(0)) results[0] = empty_channels_last(x.sizes()).zero_();
    if (context->needs_input_grad(1)) {
      results[1] = empty_channels_last({problem.out, problem.in, 3, 3});
    }
    cpu::winograd_convolve_backward(problem, floats(x), floats(saved[1]),
                                    {floats(grad_out), floats(results[0]), floats(results[1])});
    return results;
  }
};

bool convolves_in_fp32_on_cpu(const at::Tensor& x, const at::Tensor& weight) {
  return takes_cpu_route({x, weight}) && AutocastScope::current(c10::kCPU) == Precision::Fp32 &&
         x.scalar_type() == at::kFloat && weight.scalar_type() == at::kFloat;
}

}  // namespace

at::Tensor convolve(const at::Tensor& x, const at::Tensor& weight, std::int64_t stride) {
  expect_shape("convolve", "x", x, {kAnySize, kAnySize, kAnySize, kAnySize});
  expect_shape("convolve", "weight", weight, {kAnySize, x.size(1), weight.size(-1), kAnySize});
  const std::int64_t side = weight.size(2);
  if (side == 3 && stride == 1 && convolves_in_fp32_on_cpu(x, weight) &&
      winograd_problem(x, weight.size(0)).is_worthwhile()) {
    return WinogradConvolution::apply(channels_last(x), weight);
  }
  return at::conv2d(x, weight, {}, stride, side / 2);
}

}  // namespace tactus::ops
