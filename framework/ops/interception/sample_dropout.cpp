#include "ops/interception/sample_dropout.h"

#include <ATen/ATen.h>
#include <ATen/ops/bernoulli_ops.h>
#include <ATen/ops/dropout_ops.h>
#include <torch/library.h>

#include <utility>

#include "ops/interception/own_generator.h"
#include "tactus/ops/dropout.h"

namespace tactus::ops {
namespace {

// Far from the streams that models choose for themselves.
constexpr std::uint64_t kLibTorchStream = 0x746f726368;

thread_local SampleDropout* sample_dropout = nullptr;

at::Tensor addressed_factors(const at::Tensor& like, double rate) {
  const bool is_addressable = sample_dropout != nullptr && rate > 0 && rate < 1 &&
                              like.layout() == at::kStrided && !like.is_nested() &&
                              like.dim() > 0 && like.numel() > 0;
  return is_addressable ? sample_dropout->next_factors(like, rate) : at::Tensor();
}

// An ordinary product, so that it has gradients of every order.
at::Tensor dropout_by_sample(c10::DispatchKeySet keys, const at::Tensor& x, double rate,
                             bool is_training) {
  const at::Tensor factors = is_training ? addressed_factors(x, rate) : at::Tensor();
  if (factors.defined()) return x * factors.to(x.scalar_type());
  return at::_ops::dropout::redispatch(after_interception(keys), x, rate, is_training);
}

// Every other kind of dropout makes its mask with this, and so does stochastic depth.
at::Tensor& mask_by_sample(c10::DispatchKeySet keys, at::Tensor& mask, double kept,
                           std::optional<at::Generator> generator) {
  const at::Tensor factors = generator ? at::Tensor() : addressed_factors(mask, 1 - kept);
  if (factors.defined()) return mask.copy_(factors.ne(0));
  if (!generator && mask.is_cpu()) generator = OwnGenerator::current();
  return at::_ops::bernoulli__float::redispatch(after_interception(keys), mask, kept,
                                                std::move(generator));
}

}  // namespace

void intercept_dropout(torch::Library& aten) {
  aten.impl("dropout", TORCH_FN(dropout_by_sample));
  aten.impl("bernoulli_.float", TORCH_FN(mask_by_sample));
}

SampleDropout::SampleDropout(std::vector<RandomKey> samples, std::vector<std::int64_t> offsets)
    : samples_(std::move(samples)),
      offsets_(std::move(offsets)),
      outer_(std::exchange(sample_dropout, this)) {}

SampleDropout::~SampleDropout() { sample_dropout = outer_; }

std::vector<RandomKey> SampleDropout::token_keys() const {
  std::vector<RandomKey> keys;
  for (std::size_t i = 0; i + 1 < offsets_.size(); ++i) {
    for (std::int64_t at = 0; at < offsets_[i + 1] - offsets_[i]; ++at) {
      keys.push_back(samples_.at(i)[at]);
    }
  }
  return keys;
}

// A wrong guess at the samples' dimension gives as good a mask, but one that depends on the split.
at::Tensor SampleDropout::next_factors(const at::Tensor& like, double rate) {
  const std::int64_t samples = std::ssize(samples_);
  if (samples == 0) return {};
  const std::uint64_t site = RandomKey(kLibTorchStream)[uses_++].bits();
  const auto by_rows = [&](std::span<const RandomKey> rows, at::IntArrayRef sizes) {
    const at::Tensor ones = at::ones({std::ssize(rows), like.numel() / std::ssize(rows)},
                                     like.options().dtype(at::kFloat));
    return dropout(ones, Dropout::at_site(rate, rows, site, like.device())).view(sizes);
  };
  if (!offsets_.empty() && like.size(0) == offsets_.back()) {
    return by_rows(token_keys(), like.sizes());
  }
  // LibTorch's recurrent layers and transformers have the sequence first.
  if (like.size(0) != samples && like.dim() > 2 && like.size(1) == samples) {
    return by_rows(samples_, like.transpose(0, 1).sizes().vec()).transpose(0, 1);
  }
  return like.size(0) % samples == 0 ? by_rows(samples_, like.sizes()) : at::Tensor();
}

}  // namespace tactus::ops
