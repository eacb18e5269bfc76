#include "distributed/gathered_weights.h"

#include <ATen/ATen.h>

#include <limits>
#include <utility>

namespace tactus::detail {
namespace {

void set_parameters(const Bucket& bucket, const std::vector<at::Tensor>& data) {
  for (std::size_t i = 0; i < data.size(); ++i) bucket.parameters[i].set_data(data[i]);
}

}  // namespace

GatheredWeights::GatheredWeights(std::shared_ptr<ProcessGroup> group, std::vector<Bucket> buckets,
                                 std::optional<at::ScalarType> narrow)
    : group_(std::move(group)), narrow_(narrow) {
  for (Bucket& bucket : buckets) {
    if (bucket.owner == Bucket::kByRows) parts_.push_back({std::move(bucket)});
  }
}

void GatheredWeights::open(bool keeps_shapes) {
  for (Part& part : parts_) {
    for (const at::Tensor& each : part.bucket.parameters) part.shares.push_back(each.tensor_data());
    part.stand_ins = part.shares;
    if (!keeps_shapes) continue;
    const at::Tensor nothing = part.shares[0].new_full({}, std::numeric_limits<float>::quiet_NaN());
    for (std::size_t i = 0; i < part.shares.size(); ++i) {
      part.stand_ins[i] = nothing.expand(part.bucket.shapes[i]);
    }
    set_parameters(part.bucket, part.stand_ins);
  }
}

void GatheredWeights::close() {
  for (Part& part : parts_) {
    set_parameters(part.bucket, part.shares);
    part = {std::move(part.bucket)};
  }
  wholes_.clear();
  is_whole_ = false;
}

void GatheredWeights::prefetch() {
  std::vector<at::Tensor> packed;
  packed.reserve(parts_.size());
  for (const Part& part : parts_) {
    const at::ScalarType own = part.shares[0].scalar_type();
    packed.push_back(part.bucket.pack_shares(part.shares, *group_,
                                             own == at::kFloat ? narrow_.value_or(own) : own));
  }
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    parts_[i].arriving = packed[i];
    parts_[i].wait = group_->all_gather(packed[i]);
  }
}

void GatheredWeights::complete() {
  is_whole_ = true;
  for (Part& part : parts_) {
    if (part.wait) std::exchange(part.wait, nullptr)();
    if (!part.arriving.defined()) continue;
    const std::vector<at::Tensor> wholes = part.bucket.unpack(part.arriving);
    part.arriving.reset();
    if (!narrow_) set_parameters(part.bucket, wholes);
    for (std::size_t i = 0; narrow_ && i < wholes.size(); ++i) {
      wholes_[part.bucket.parameters[i].unsafeGetTensorImpl()] = wholes[i];
    }
  }
}

at::Tensor GatheredWeights::whole(const at::Tensor& parameter) const {
  return narrow_ ? wholes_.at(parameter.unsafeGetTensorImpl()) : parameter;
}

void GatheredWeights::release() {
  for (Part& part : parts_) {
    if (part.wait) std::exchange(part.wait, nullptr)();
    part.arriving.reset();
    if (is_whole_) set_parameters(part.bucket, part.stand_ins);
  }
  wholes_.clear();
  is_whole_ = false;
}

}  // namespace tactus::detail
