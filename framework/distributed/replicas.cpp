#include "tactus/distributed/replicas.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <utility>

namespace tactus::detail {
namespace {

// How many buckets may be under way where memory matters more than overlap.
constexpr std::size_t kMostTransfers = 2;

}  // namespace

struct Replicas::Hook final : torch::autograd::PostAccumulateGradHook {
  Hook(Replicas& given, std::size_t index) : replicas(given), parameter(index) {}
  void operator()(const at::Tensor& /*tensor*/) override { replicas.note_gradient(parameter); }

  Replicas& replicas;
  std::size_t parameter;
};

Replicas::Replicas(std::shared_ptr<ProcessGroup> group, std::vector<NamedParameter> parameters,
                   int zero_stage, std::int64_t bucket_bytes)
    : group_(std::move(group)),
      parameters_(std::move(parameters)),
      zero_stage_(zero_stage),
      buckets_(make_buckets(parameters_, zero_stage > 0 ? group_->size() : 1, bucket_bytes)),
      had_gradient_(parameters_.size()),
      sums_(buckets_.size()) {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameters_[i].tensor,
                                                   std::make_unique<Hook>(*this, i));
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape)
Replicas::~Replicas() {
  for (const auto& [name, tensor] : parameters_) {
    torch::autograd::impl::set_post_acc_grad_hooks(tensor, nullptr);
  }
}

bool Replicas::is_mine(const Bucket& bucket) const {
  return bucket.owner == ProcessGroup::kEveryone || bucket.owner == group_->rank();
}

bool Replicas::is_frozen(const Bucket& bucket) const {
  return std::ranges::none_of(bucket.members,
                              [&](std::size_t i) { return parameters_[i].tensor.requires_grad(); });
}

bool Replicas::updates(const std::string& parameter) const {
  return std::ranges::any_of(buckets_, [&](const Bucket& bucket) {
    return is_mine(bucket) && std::ranges::any_of(bucket.members, [&](std::size_t i) {
             return parameters_[i].name == parameter;
           });
  });
}

void Replicas::begin_round() {
  round_end_ = sent_ + buckets_.size();
  ready_.clear();
  for (const auto& [name, tensor] : parameters_) ready_.push_back(!tensor.requires_grad());
}

void Replicas::note_gradient(std::size_t parameter) {
  if (sent_ >= round_end_) return;
  ready_[parameter] = true;
  const auto is_ready = [this](std::size_t i) -> bool { return ready_[i]; };
  while (sent_ < round_end_ &&
         std::ranges::all_of(buckets_[sent_ % buckets_.size()].members, is_ready)) {
    send_next();
  }
}

void Replicas::end_round() {
  while (sent_ < round_end_) send_next();
}

void Replicas::send_next() {
  const std::size_t index = sent_ % buckets_.size();
  const Bucket& bucket = buckets_[index];
  if (!is_frozen(bucket)) {
    const at::NoGradGuard no_gradients;
    while (transfers_.size() >= (shards_gradients() ? kMostTransfers : buckets_.size())) {
      receive_oldest();
    }
    std::vector<at::Tensor> pieces;
    for (const std::size_t i : bucket.members) {
      const at::Tensor& parameter = parameters_[i].tensor;
      const at::Tensor& gradient = parameter.grad();
      pieces.push_back(
          (gradient.defined() ? gradient.to_dense() : at::zeros_like(parameter)).reshape(-1));
    }
    // Nothing has changed yet if there is no memory for this.
    const at::Tensor flat = at::cat(pieces);
    for (const std::size_t i : bucket.members) {
      at::Tensor& gradient = parameters_[i].tensor.mutable_grad();
      if (gradient.defined()) had_gradient_[i] = 1;
      gradient.reset();
    }
    transfers_.push_back(
        {index, flat,
         group_->sum(flat, shards_gradients() ? bucket.owner : ProcessGroup::kEveryone)});
  }
  ++sent_;
}

void Replicas::receive_oldest() {
  const Transfer transfer = std::move(transfers_.front());
  transfers_.pop_front();
  transfer.wait();
  if (shards_gradients() && !is_mine(buckets_[transfer.bucket])) return;
  at::Tensor& sum = sums_[transfer.bucket];
  sum = sum.defined() ? sum.add_(transfer.flat) : transfer.flat;
}

void Replicas::finish_step(std::int64_t rounds) {
  round_end_ = rounds * buckets_.size();
  end_round();
  sent_ = round_end_ = 0;
  const std::vector<double> anyone_had =
      group_->sum_numbers(std::exchange(had_gradient_, std::vector<double>(parameters_.size())));
  while (!transfers_.empty()) receive_oldest();

  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    const at::Tensor sum = std::exchange(sums_[index], {});
    if (!sum.defined()) continue;
    const Bucket& bucket = buckets_[index];
    const std::vector<at::Tensor> pieces = sum.split_with_sizes(bucket.sizes);
    for (std::size_t member = 0; member < pieces.size(); ++member) {
      const at::Tensor& parameter = parameters_[bucket.members[member]].tensor;
      if (anyone_had[bucket.members[member]] > 0) {
        parameter.mutable_grad() = pieces[member].view_as(parameter);
      }
    }
  }
}

void Replicas::share_updates() {
  if (zero_stage_ == 0) return;
  const at::NoGradGuard no_gradients;
  const auto weights_of = [this](const Bucket& bucket) {
    std::vector<at::Tensor> weights;
    weights.reserve(bucket.members.size());
    for (const std::size_t i : bucket.members) weights.push_back(parameters_[i].tensor);
    return weights;
  };
  const auto take_oldest = [&] {
    const auto& [index, flat, wait] = transfers_.front();
    wait();
    if (!is_mine(buckets_[index])) {
      const std::vector<at::Tensor> weights = weights_of(buckets_[index]);
      at::_foreach_copy_(weights, at::unflatten_dense_tensors(flat, weights));
    }
    transfers_.pop_front();
  };
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    const Bucket& bucket = buckets_[index];
    if (is_frozen(bucket)) continue;
    if (transfers_.size() >= kMostTransfers) take_oldest();
    const std::vector<at::Tensor> weights = weights_of(bucket);
    const at::Tensor flat = is_mine(bucket) ? at::flatten_dense_tensors(weights)
                                            : weights[0].new_empty({bucket.elements});
    transfers_.push_back({index, flat, group_->broadcast(flat, bucket.owner)});
  }
  while (!transfers_.empty()) take_oldest();
}

}  // namespace tactus::detail
