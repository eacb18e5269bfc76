#include "distributed/tensor_parallel.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include <utility>

#include "ops/autocast.h"

namespace tactus::detail {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor summed(const at::Tensor& x, ProcessGroup& group) {
  // MPI has no 16-bit floats.
  const at::Tensor total = (x.is_cpu() ? ops::widened(x) : x).clone(at::MemoryFormat::Contiguous);
  group.sum(total, ProcessGroup::kEveryone)();
  return total.to(x.scalar_type());
}

struct HeldGroup : torch::CustomClassHolder {
  explicit HeldGroup(std::shared_ptr<ProcessGroup> given) : group(std::move(given)) {}
  std::shared_ptr<ProcessGroup> group;
};

struct SumsBackward : torch::autograd::Function<SumsBackward> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const std::shared_ptr<ProcessGroup>& group) {
    context->saved_data["group"] = c10::IValue::make_capsule(c10::make_intrusive<HeldGroup>(group));
    return x;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const auto held = context->saved_data["group"].toCapsule();
    return {summed(grads[0], *dynamic_cast<const HeldGroup&>(*held).group), {}};
  }
};

struct SumsForward : torch::autograd::Function<SumsForward> {
  static at::Tensor forward(AutogradContext* /*context*/, const at::Tensor& x,
                            const std::shared_ptr<ProcessGroup>& group) {
    return summed(x, *group);
  }

  static variable_list backward(AutogradContext* /*context*/, const variable_list& grads) {
    return {grads[0], {}};
  }
};

const void* identity_of(const at::Tensor& parameter) { return parameter.unsafeGetTensorImpl(); }

}  // namespace

Range TensorParallel::share_of(std::int64_t count) const {
  const std::int64_t first = count * rank() / size();
  return {first, (count * (rank() + 1) / size()) - first};
}

void TensorParallel::split(const at::Tensor& parameter, std::int64_t dimension,
                           const Shape& sections) {
  std::vector<Range> own;
  std::int64_t start = 0;
  for (const std::int64_t section : sections) {
    own.emplace_back(share_of(section)).first += std::exchange(start, start + section);
  }
  layouts_.emplace(identity_of(parameter), Layout(parameter.sizes()).narrowed(dimension, own));
}

void TensorParallel::note_partial_gradient(const at::Tensor& parameter) {
  with_partial_gradient_.insert(identity_of(parameter));
}

at::Tensor TensorParallel::enter(const at::Tensor& x) const {
  return SumsBackward::apply(x, mesh_.tensor);
}

at::Tensor TensorParallel::sum(const at::Tensor& x) const {
  return SumsForward::apply(x, mesh_.tensor);
}

at::Tensor TensorParallel::gather(const at::Tensor& x, std::int64_t dimension,
                                  std::int64_t count) const {
  const Range own = share_of(count);
  // Two numbers for each dimension, from the last.
  Shape padding(2 * (x.dim() - dimension - 1));
  padding.insert(padding.end(), {own.first, count - own.end()});
  return sum(at::constant_pad_nd(x, padding));
}

Partition TensorParallel::partition_of(const TensorMap& parameters) const {
  Partition partition(mesh_);
  for (const auto& [name, parameter] : parameters) {
    const auto found = layouts_.find(identity_of(parameter));
    if (found != layouts_.end()) partition.add(name, found->second);
  }
  return partition;
}

void TensorParallel::unify_gradients(const std::vector<at::Tensor>& parameters) const {
  if (size() == 1) return;
  const at::NoGradGuard no_gradients;
  std::vector<at::Tensor> gradients;
  for (const at::Tensor& parameter : parameters) {
    if (!parameter.grad().defined() || layouts_.contains(identity_of(parameter))) continue;
    // A share of no rows, which unflatten_dense_tensors() would give another shape.
    if (parameter.grad().numel() == 0) continue;
    gradients.push_back(parameter.grad());
    if (rank() > 0 && !with_partial_gradient_.contains(identity_of(parameter))) {
      gradients.back().zero_();
    }
  }
  if (gradients.empty()) return;
  const at::Tensor flat = ops::widened(at::flatten_dense_tensors(gradients));
  mesh_.tensor->sum(flat, ProcessGroup::kEveryone)();
  // One by one, since CUDA's _foreach_copy_() in LibTorch 2.10 takes all for the first one's type.
  const std::vector<at::Tensor> sums = at::unflatten_dense_tensors(flat, gradients);
  for (std::size_t i = 0; i < sums.size(); ++i) gradients[i].copy_(sums[i]);
}

}  // namespace tactus::detail
