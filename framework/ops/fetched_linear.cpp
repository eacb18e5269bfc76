#include "ops/fetched_linear.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

#include "ops/autocast.h"
#include "ops/linear_routes.h"
#include "tactus/ops/linear.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// A GPU's backward pass runs on another thread, which has none of this one's settings.
struct FetchedSettings : torch::CustomClassHolder {
  FetchWeight fetch;
  std::size_t weights = 0;
  bool are_transposed = false;
  Kernels kernels = KernelScope::current();
  Precision precision = Precision::Fp32;
};

// Its inputs are x, the weights and any biases. A parameter is saved as itself, which is how
// `fetch` knows it.
struct FetchedLinear : torch::autograd::Function<FetchedLinear> {
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs,
                            const FetchedSettings* given) {
    context->saved_data["settings"] =
        c10::IValue::make_capsule(c10::make_intrusive<FetchedSettings>(*given));
    variable_list saved = inputs.vec();
    variable_list weights = inputs.slice(1, given->weights).vec();
    if (std::ranges::none_of(weights, &at::Tensor::requires_grad)) saved[0].reset();
    context->save_for_backward(saved);
    for (at::Tensor& weight : weights) {
      weight = given->fetch(weight);
      if (given->are_transposed) weight = weight.t();
    }
    return stacked_linear(inputs[0], weights, inputs.slice(1 + given->weights));
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const auto held = context->saved_data["settings"].toCapsule();
    const auto& settings = dynamic_cast<const FetchedSettings&>(*held);
    const KernelScope kernels(settings.kernels);
    const AutocastScope autocast(grads[0].device().type(), settings.precision);
    const variable_list saved = context->get_saved_variables();
    variable_list results(saved.size() + 1);
    std::int64_t column = 0;
    for (std::size_t i = 1; i <= settings.weights; ++i) {
      const at::Tensor values = settings.fetch(saved[i]);
      const at::Tensor in_by_out = settings.are_transposed ? values : values.t();
      const at::Tensor own = grads[0].narrow(1, column, in_by_out.size(1)).contiguous();
      column += own.size(1);
      if (context->needs_input_grad(0)) {
        const at::Tensor term = ops::linear(own, in_by_out);
        results[0] = results[0].defined() ? widened(results[0]).add_(term) : term;
      }
      if (context->needs_input_grad(i)) {
        results[i] = settings.are_transposed ? weight_gradient(saved[0], own)
                                             : weight_gradient(own, saved[0]);
      }
      const std::size_t bias = i + settings.weights;
      if (bias < saved.size() && context->needs_input_grad(bias)) {
        results[bias] = own.sum(0, /*keepdim=*/false, saved[bias].scalar_type());
      }
    }
    return results;
  }
};

}  // namespace

at::Tensor fetched_linear(const at::Tensor& x, at::TensorList weights, at::TensorList biases,
                          bool are_transposed, const FetchWeight& fetch) {
  FetchedSettings settings;
  settings.fetch = fetch;
  settings.weights = weights.size();
  settings.are_transposed = are_transposed;
  settings.precision = AutocastScope::current(x.device().type());
  variable_list inputs = {x};
  inputs.insert(inputs.end(), weights.begin(), weights.end());
  inputs.insert(inputs.end(), biases.begin(), biases.end());
  return FetchedLinear::apply(at::TensorList(inputs), &settings);
}

}  // namespace tactus::ops
