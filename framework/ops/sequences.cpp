#include "tactus/ops/sequences.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "ops/gpu.h"
#include "tactus/ops/attention.h"

namespace tactus::ops {

Sequences::Sequences(std::vector<std::int64_t> offsets) : offsets_(std::move(offsets)) {
  for (std::size_t i = 1; i < offsets_.size(); ++i) {
    longest_ = std::max(longest_, lengths_.emplace_back(offsets_[i] - offsets_[i - 1]));
  }
}

const at::Tensor& Sequences::offsets_on(c10::Device device) const {
  if (!on_device_.defined() || on_device_.device() != device) {
    on_device_ = upload(at::tensor(offsets_).to(at::kInt), device);
  }
  return on_device_;
}

const Sequences::Padding& Sequences::padding_for(const at::Tensor& like,
                                                 const std::vector<double>& slopes) const {
  if (padding_ && padding_->slopes == slopes && padding_->bias.device() == like.device() &&
      padding_->bias.dtype() == like.dtype()) {
    return *padding_;
  }
  const std::int64_t count = std::ssize(lengths_);
  std::vector<std::int64_t> places;
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::int64_t at = 0; at < lengths_[i]; ++at) places.push_back((i * longest_) + at);
  }
  // An empty sequence keeps one key, so that its softmax stays finite.
  const at::Tensor lengths = upload(at::tensor(lengths_).clamp_min(1), like.device());
  at::Tensor bias =
      like.new_zeros({count, 1, 1, longest_})
          .masked_fill(at::arange(longest_, lengths.options()) >= lengths.view({-1, 1, 1, 1}),
                       -std::numeric_limits<double>::infinity());
  if (!slopes.empty()) bias = bias + alibi_bias(slopes, longest_, like.options());
  return padding_.emplace(Padding{upload(at::tensor(places), like.device()), bias, slopes});
}

}  // namespace tactus::ops
