#include "ops/interception/batch_statistics.h"

#include <ATen/ATen.h>
#include <ATen/ops/batch_norm_ops.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <utility>

#include "tactus/core/errors.h"

namespace tactus::ops {
namespace {

using MaybeTensor = std::optional<at::Tensor>;
using ProcessSum = std::function<void(const at::Tensor&)>;

thread_local const BatchStatistics::Options* batch_statistics = nullptr;

bool is_given(const MaybeTensor& tensor) { return tensor && tensor->defined(); }

struct HeldSum : torch::CustomClassHolder {
  explicit HeldSum(ProcessSum given) : sum(std::move(given)) {}
  ProcessSum sum;
};

// Each process's loss depends on the sum, so its gradient is a sum over the processes too.
struct SumOverProcesses : torch::autograd::Function<SumOverProcesses> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& own,
                            const ProcessSum& sum) {
    context->saved_data["sum"] = c10::IValue::make_capsule(c10::make_intrusive<HeldSum>(sum));
    at::Tensor total = own.clone(at::MemoryFormat::Contiguous);
    sum(total);
    return total;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& grads) {
    const auto held = context->saved_data["sum"].toCapsule();
    return {apply(grads[0], dynamic_cast<const HeldSum&>(*held).sum), {}};
  }
};

struct ChannelMoments {
  at::Tensor count, mean, variance;
};

// In fp64, where the mean of the squares can lose the square of the mean without harm.
ChannelMoments moments_of_all(const at::Tensor& x, const BatchStatistics::Options& options) {
  std::vector<std::int64_t> others = {0};
  for (std::int64_t dimension = 2; dimension < x.dim(); ++dimension) others.push_back(dimension);
  const auto [variance, narrow_mean] = at::var_mean(x, others, /*unbiased=*/false);
  const at::Tensor mean = narrow_mean.to(at::kDouble);
  const std::int64_t values = x.numel() / x.size(1);
  const at::Tensor own = at::stack({at::ones_like(mean), mean, variance + mean.square()}) *
                         (options.weight * static_cast<double>(values));
  const at::Tensor all = SumOverProcesses::apply(own, options.sum);
  const at::Tensor count = all[0].detach();
  const at::Tensor whole_mean = all[1] / count;
  return {count, whole_mean, (all[2] / count - whole_mean.square()).clamp_min(0)};
}

void track(const MaybeTensor& running, const at::Tensor& value, double momentum) {
  if (!running || !running->defined()) return;
  running->detach().lerp_(value.detach().to(running->scalar_type()), momentum);
}

at::Tensor shared_batch_norm(c10::DispatchKeySet keys, const at::Tensor& input,
                             const MaybeTensor& weight, const MaybeTensor& bias,
                             const MaybeTensor& running_mean, const MaybeTensor& running_variance,
                             bool is_training, double momentum, double epsilon, bool uses_cudnn) {
  if (!is_training || may_use_own_batch_statistics()) {
    return at::_ops::batch_norm::redispatch(after_interception(keys), input, weight, bias,
                                            running_mean, running_variance, is_training, momentum,
                                            epsilon, uses_cudnn);
  }
  const at::Tensor x = input.to(at::promote_types(input.scalar_type(), at::kFloat));
  const auto [count, mean, variance] = moments_of_all(x, *batch_statistics);
  if (x.is_cpu() && count[0].item<double>() < 2) {
    throw Error("batch norm needs more than one value for each channel; see train.drop_last");
  }
  track(running_mean, mean, momentum);
  track(running_variance, variance * count / (count - 1).clamp_min(1), momentum);

  std::vector<std::int64_t> by_channel(x.dim(), 1);
  by_channel[1] = x.size(1);
  const auto spread = [&](const at::Tensor& each) { return each.to(x.dtype()).view(by_channel); };
  const at::Tensor scale = (variance + epsilon).rsqrt();
  const at::Tensor none;
  const at::Tensor scaled =
      (x - spread(mean)) * spread(is_given(weight) ? scale * weight.value_or(none) : scale);
  return (is_given(bias) ? scaled + spread(bias.value_or(none)) : scaled).to(input.dtype());
}

// LibTorch computes it as the batch norm of one large sample, whose statistics are its own.
void unshared_norm(const c10::OperatorHandle& operation, c10::DispatchKeySet keys,
                   torch::jit::Stack* stack) {
  const BatchStatistics none;
  operation.redispatchBoxed(after_interception(keys), stack);
}

}  // namespace

void intercept_batch_norm(torch::Library& aten) {
  aten.impl("batch_norm", TORCH_FN(shared_batch_norm));
  aten.impl("instance_norm", torch::CppFunction::makeFromBoxedFunction<&unshared_norm>());
}

BatchStatistics::BatchStatistics(Options options)
    : options_(std::move(options)), outer_(std::exchange(batch_statistics, &options_)) {}

BatchStatistics::~BatchStatistics() { batch_statistics = outer_; }

bool may_use_own_batch_statistics() {
  if (batch_statistics == nullptr) return true;
  if (batch_statistics->on_use) batch_statistics->on_use();
  return !batch_statistics->sum;
}

}  // namespace tactus::ops
