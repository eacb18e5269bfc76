#include "distributed/replicas.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

namespace tactus::detail {
namespace {

// How many buckets may be under way where memory matters more than overlap.
constexpr std::size_t kMostTransfers = 2;

}  // namespace

struct Replicas::Hook final : torch::autograd::PostAccumulateGradHook {
  explicit Hook(Replicas& given) : replicas(given) {}
  void operator()(const at::Tensor& parameter) override { replicas.note_gradient(parameter); }

  Replicas& replicas;
};

Replicas::Replicas(Parts parts, const Options& options)
    : Parallelism(std::move(parts)),
      options_(options),
      exchange_(
          data_group(),
          make_buckets(trained(), options.sharing, data_group()->size(), options.bucket_bytes),
          {.scatters = options.shares_gradients, .has_rounds = options.sends_each_pass}) {
  std::map<const void*, int> owners;
  for (const Bucket& bucket : exchange_.buckets()) {
    for (const at::Tensor& each : bucket.parameters) {
      owners[each.unsafeGetTensorImpl()] = bucket.owner;
    }
  }
  for (const auto& [name, tensor] : trained()) {
    torch::autograd::impl::set_post_acc_grad_hooks(tensor, std::make_unique<Hook>(*this));
    const int owner = owners.at(tensor.unsafeGetTensorImpl());
    if (owner == Bucket::kByRows) rows_[name] = own_rows(tensor).tensor_data();
    if (owner >= 0 && owner != data_group()->rank()) others_parameters_.insert(name);
  }
  if (options.sharing != Sharing::ByRows) return;
  updates_ = weights_.with_shared_rows(Parallelism::tensors_to_update());
  if (options.shares_gradients) gradients_ = updates_;
}

// NOLINTNEXTLINE(bugprone-exception-escape)
Replicas::~Replicas() {
  for (const auto& [name, tensor] : trained()) {
    torch::autograd::impl::set_post_acc_grad_hooks(tensor, nullptr);
  }
}

at::Tensor Replicas::own_rows(const at::Tensor& whole) const {
  const Range own = row_share(whole.size(0), *data_group());
  return whole.detach().narrow(0, own.first, own.count);
}

TensorMap Replicas::tensors_to_update() const {
  TensorMap tensors = Parallelism::tensors_to_update();
  for (auto& [name, tensor] : tensors) {
    if (rows_.contains(name)) tensor = rows_.at(name);
    // Another's parameter keeps its name, for the optimizer's patterns, but has no elements.
    if (leaves_to_another(name)) tensor = at::empty({0}, tensor.options());
  }
  return tensors;
}

bool Replicas::leaves_to_another(const std::string& parameter) const {
  return others_parameters_.contains(parameter);
}

void Replicas::begin_backward(bool is_last_pass) {
  if (!is_last_pass && !options_.sends_each_pass) return;
  round_end_ = sent_ + exchange_.buckets().size();
  ready_.clear();
}

void Replicas::note_gradient(const at::Tensor& parameter) {
  if (sent_ >= round_end_) return;
  ready_.insert(parameter.unsafeGetTensorImpl());
  const auto is_ready = [this](const at::Tensor& each) {
    return !each.requires_grad() || ready_.contains(each.unsafeGetTensorImpl());
  };
  const std::vector<Bucket>& buckets = exchange_.buckets();
  while (sent_ < round_end_ &&
         std::ranges::all_of(buckets[sent_ % buckets.size()].parameters, is_ready)) {
    send_next();
  }
}

void Replicas::end_pass() {
  while (sent_ < round_end_) send_next();
}

void Replicas::send_next() {
  const std::size_t count = exchange_.buckets().size();
  const bool saves_memory = options_.shares_gradients || exchange_.widens();
  exchange_.send(sent_ % count, saves_memory ? kMostTransfers : count);
  ++sent_;
}

std::set<const void*> Replicas::sum_gradients(std::int64_t passes) {
  round_end_ = (options_.sends_each_pass ? passes : 1) * exchange_.buckets().size();
  end_pass();
  sent_ = round_end_ = 0;
  return exchange_.finish();
}

void Replicas::update(const std::function<void()>& step) {
  // Only now, since an algorithm may have replaced a parameter's memory or its gradient.
  for (const auto& [name, parameter] : trained()) {
    if (!rows_.contains(name)) continue;
    const at::Tensor& rows = rows_.at(name);
    const at::Tensor& gradient = parameter.grad();
    rows.set_data(own_rows(parameter));
    rows.mutable_grad() =
        gradient.defined() && !options_.shares_gradients ? own_rows(gradient) : gradient;
  }
  step();
  for (const auto& [name, rows] : rows_) rows.mutable_grad().reset();

  const at::NoGradGuard no_gradients;
  std::deque<std::function<void()>> under_way;
  for (const Bucket& bucket : exchange_.buckets()) {
    if (bucket.owner == ProcessGroup::kEveryone || bucket.is_frozen()) continue;
    if (under_way.size() == kMostTransfers) {
      under_way.front()();
      under_way.pop_front();
    }
    under_way.push_back(share_weights(bucket));
  }
  for (const std::function<void()>& complete : under_way) complete();
}

std::function<void()> Replicas::share_weights(const Bucket& bucket) const {
  ProcessGroup& group = *data_group();
  const std::vector<at::Tensor>& weights = bucket.parameters;
  if (bucket.owner == Bucket::kByRows) {
    std::vector<at::Tensor> shares;
    shares.reserve(weights.size());
    for (const at::Tensor& weight : weights) shares.push_back(own_rows(weight));
    const at::Tensor packed = bucket.pack_shares(shares, group, weights[0].scalar_type());
    return [&bucket, packed, wait = group.all_gather(packed)] {
      wait();
      at::_foreach_copy_(bucket.parameters, bucket.unpack(packed));
    };
  }
  const at::Tensor flat = at::flatten_dense_tensors(weights);
  return [&weights, flat, wait = group.broadcast(flat, bucket.owner)] {
    wait();
    at::_foreach_copy_(weights, at::unflatten_dense_tensors(flat, weights));
  };
}

}  // namespace tactus::detail
