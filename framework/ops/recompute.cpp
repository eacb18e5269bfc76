#include "ops/recompute.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <memory>
#include <utility>

#include "ops/autocast.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// A GPU's backward pass runs on another thread, which has none of this one's settings.
template <class Function>
auto with_present_settings(c10::DeviceType device, Function function) {
  return [=, function = std::move(function), kernels = KernelScope::current(),
          precision = AutocastScope::current(device)](const auto&... arguments) {
    const KernelScope kernel_scope(kernels);
    const AutocastScope autocast(device, precision);
    return function(arguments...);
  };
}

struct HeldComputation : torch::CustomClassHolder {
  explicit HeldComputation(Computation given) : compute(std::move(given)) {}
  Computation compute;
};

// The parameters are inputs too, so that each gets its gradient once, from the outer pass.
struct Recomputed : torch::autograd::Function<Recomputed> {
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs,
                            const Computation& compute) {
    context->save_for_backward(inputs.vec());
    context->saved_data["compute"] = c10::IValue::make_capsule(c10::make_intrusive<HeldComputation>(
        with_present_settings(inputs[0].device().type(), compute)));
    // As it will be computed again: without gradients, some products are rounded differently.
    const at::AutoGradMode with_gradients(true);
    return compute(inputs[0]).detach();
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    variable_list inputs = context->get_saved_variables();
    inputs[0] = inputs[0].detach().requires_grad_(inputs[0].requires_grad());
    const auto held = context->saved_data["compute"].toCapsule();
    const at::AutoGradMode with_gradients(true);
    const at::Tensor out = dynamic_cast<const HeldComputation&>(*held).compute(inputs[0]);

    variable_list wanted;
    std::ranges::copy_if(inputs, std::back_inserter(wanted), &at::Tensor::requires_grad);
    const variable_list found =
        torch::autograd::grad({out}, wanted, grads, /*retain_graph=*/false,
                              /*create_graph=*/false, /*allow_unused=*/true);
    variable_list results(inputs.size() + 1);
    auto next = found.begin();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].requires_grad()) results[i] = *next++;
    }
    return results;
  }
};

}  // namespace

at::Tensor recomputed(const Computation& compute, const at::Tensor& x,
                      const std::vector<at::Tensor>& parameters) {
  if (!at::GradMode::is_enabled()) return compute(x);
  std::vector<at::Tensor> inputs = {x};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return Recomputed::apply(at::TensorList(inputs), compute);
}

void free_until_backward(const at::Tensor& activation, const at::Tensor& consumer,
                         std::function<at::Tensor()> remake) {
  if (!consumer.requires_grad()) return;
  const c10::Storage& storage = activation.storage();
  storage.set_data_ptr_noswap({nullptr, activation.device()});

  // The hook lives as long as the graph, so it lets go of everything once it has run.
  const auto refill = std::make_shared<std::function<void()>>(
      with_present_settings(activation.device().type(), [storage, remake = std::move(remake)] {
        const at::NoGradGuard no_gradients;
        const at::Tensor fresh = remake();
        storage.set_data_ptr_noswap(fresh.storage().set_data_ptr({nullptr, fresh.device()}));
      }));
  consumer.register_hook([refill](const at::Tensor& /*gradient*/) {
    if (*refill) std::exchange(*refill, nullptr)();
  });
}

}  // namespace tactus::ops
