#include "train/step/rounded_accumulation.h"

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <memory>
#include <utility>

#include "ops/stochastic_rounding.h"
#include "tactus/ops/kernels.h"

namespace tactus::detail {
namespace {

// It hands autograd the sum as if that were the parameter's first gradient, which is not copied.
class AddToEarlierGradient final : public torch::autograd::FunctionPreHook {
 public:
  using Gradients = torch::autograd::variable_list;

  AddToEarlierGradient(at::Tensor parameter, RandomKey key)
      : parameter_(std::move(parameter)), key_(key) {}

  Gradients operator()(const Gradients& arriving) override {
    at::Tensor& sum = parameter_.mutable_grad();
    if (!arriving[0].defined() || !sum.defined() || sum.layout() != at::kStrided) return arriving;
    const ops::KernelScope scope(kernels_);
    ops::add_rounded(sum, arriving[0], key_[calls_++]);
    return {std::exchange(sum, at::Tensor())};
  }

 private:
  at::Tensor parameter_;
  RandomKey key_;
  std::uint64_t calls_ = 0;
  /// A GPU's backward pass has a thread of its own.
  Kernels kernels_ = ops::KernelScope::current();
};

}  // namespace

RoundedAccumulation::RoundedAccumulation(const std::vector<NamedParameter>& parameters,
                                         RandomKey key) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const at::Tensor& parameter = parameters[i].tensor;
    if (parameter.scalar_type() != at::kBFloat16 || !parameter.requires_grad() ||
        !parameter.grad().defined()) {
      continue;
    }
    const auto accumulator = torch::autograd::impl::grad_accumulator(parameter);
    accumulator->add_pre_hook(std::make_unique<AddToEarlierGradient>(parameter, key[i]));
    remove_hooks_.emplace_back([accumulator, own = accumulator->pre_hooks().back().get()] {
      std::erase_if(accumulator->pre_hooks(), [&](const auto& hook) { return hook.get() == own; });
    });
  }
}

RoundedAccumulation::~RoundedAccumulation() {
  for (const std::function<void()>& remove : remove_hooks_) remove();
}

}  // namespace tactus::detail
