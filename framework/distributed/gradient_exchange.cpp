#include "distributed/gradient_exchange.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <utility>

#include "ops/autocast.h"

namespace tactus::detail {

GradientExchange::GradientExchange(std::shared_ptr<ProcessGroup> group, std::vector<Bucket> buckets,
                                   Options options)
    : group_(std::move(group)),
      buckets_(std::move(buckets)),
      options_(options),
      sums_(buckets_.size()) {}

bool GradientExchange::widens() const {
  return std::ranges::any_of(
      buckets_, [](const Bucket& bucket) { return bucket.parameters[0].element_size() < 4; });
}

void GradientExchange::send(std::size_t bucket, std::size_t most_under_way) {
  const Bucket& members = buckets_[bucket];
  if (members.is_frozen()) return;
  const at::NoGradGuard no_gradients;
  while (transfers_.size() >= most_under_way) receive_oldest();

  std::vector<at::Tensor> gradients;
  for (std::size_t i = 0; i < members.parameters.size(); ++i) {
    const at::Tensor& parameter = members.parameters[i];
    gradients.push_back(parameter.grad().defined() ? parameter.grad().to_dense()
                                                   : parameter.new_zeros(members.shapes[i]));
  }
  transfers_.push_back(start(bucket, gradients));
  for (const at::Tensor& parameter : members.parameters) {
    if (parameter.grad().defined()) had_gradient_.insert(parameter.unsafeGetTensorImpl());
    parameter.mutable_grad().reset();
  }
}

GradientExchange::Transfer GradientExchange::start(std::size_t index,
                                                   const std::vector<at::Tensor>& gradients) const {
  const Bucket& bucket = buckets_[index];
  if (is_scattered_by_rows(bucket)) {
    const at::Tensor packed = ops::widened(bucket.pack(gradients, *group_));
    const at::Tensor own = packed.new_empty({packed.size(1)});
    return {index, own, group_->reduce_scatter(own, packed)};
  }
  const at::Tensor flat = ops::widened(at::flatten_dense_tensors(gradients));
  const int receiver = options_.scatters ? bucket.owner : ProcessGroup::kEveryone;
  const bool receives = receiver == ProcessGroup::kEveryone || receiver == group_->rank();
  return {index, receives ? flat : at::Tensor(), group_->sum(flat, receiver)};
}

void GradientExchange::receive_oldest() {
  const Transfer& transfer = transfers_.front();
  transfer.wait();
  at::Tensor& sum = sums_[transfer.bucket];
  if (sum.defined()) {
    sum.add_(transfer.sum);
  } else if (transfer.sum.defined() && !options_.has_rounds) {
    sum = transfer.sum.to(buckets_[transfer.bucket].parameters[0].scalar_type());
  } else {
    sum = transfer.sum;
  }
  transfers_.pop_front();
}

std::set<const void*> GradientExchange::finish() {
  while (!transfers_.empty()) receive_oldest();
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    if (!sums_[index].defined()) continue;
    const Bucket& bucket = buckets_[index];
    const at::Tensor sum = std::exchange(sums_[index], {}).to(bucket.parameters[0].scalar_type());
    const std::vector<at::Tensor> gradients =
        is_scattered_by_rows(bucket) ? bucket.unpack_shares(sum, *group_)
                                     : at::unflatten_dense_tensors(sum, bucket.parameters);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const at::Tensor& parameter = bucket.parameters[i];
      if (parameter.requires_grad()) parameter.mutable_grad() = gradients[i];
    }
  }
  return std::exchange(had_gradient_, {});
}

}  // namespace tactus::detail
