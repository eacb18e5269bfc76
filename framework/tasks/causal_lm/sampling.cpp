#include "tasks/causal_lm/sampling.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "ops/gpu.h"
#include "tactus/core/errors.h"

namespace tactus::tasks {

namespace {

// The likeliest logits in order, and their ids; or all as they are, if no rule needs an order.
std::pair<at::Tensor, at::Tensor> candidates_among(const at::Tensor& logits,
                                                   const Sampling& options) {
  if (!options.top_k && options.top_p >= 1 && options.min_p <= 0) return {logits, {}};
  const std::int64_t words = logits.size(-1);
  const auto [values, ids] = logits.topk(std::min(words, options.top_k.value_or(words)));
  return {values, ids};
}

// For one row. Both give kNoToken where the largest logit is not finite.
TokenId sample_on_host(const at::Tensor& logits, const Sampling& options, RandomKey key) {
  const auto largest = logits.max().item<float>();
  if (!std::isfinite(largest)) return kNoToken;
  if (options.temperature == 0) {
    const at::Tensor dense = logits.contiguous();
    const std::span values(dense.const_data_ptr<float>(), dense.numel());
    return static_cast<TokenId>(std::ranges::find(values, largest) - values.begin());
  }

  const auto [candidates, ids] = candidates_among(logits, options);
  const at::Tensor odds = ((candidates.to(at::kDouble) - largest) / options.temperature).exp();
  const at::Tensor running = odds.cumsum(0);
  const std::span sums(running.const_data_ptr<double>(), running.numel());
  auto last = std::ranges::lower_bound(sums, options.top_p * sums.back());
  if (options.min_p > 0) {
    last = std::min(last, sums.begin() + odds.ge(options.min_p).sum().item<std::int64_t>() - 1);
  }
  const std::int64_t place =
      std::upper_bound(sums.begin(), last, key.uniform() * *last) - sums.begin();
  return static_cast<TokenId>(ids.defined() ? ids.const_data_ptr<std::int64_t>()[place] : place);
}

// The same for all rows at once, as [rows, 1].
at::Tensor sample_on_device(const at::Tensor& logits, const Sampling& options,
                            std::span<const RandomKey> keys) {
  const auto [largest, likeliest] = logits.max(1, /*keepdim=*/true);
  if (options.temperature == 0) return at::where(largest.isfinite(), likeliest, kNoToken);

  const auto [candidates, ids] = candidates_among(logits, options);
  const at::Tensor odds =
      candidates.to(at::kDouble).sub_(largest).div_(options.temperature).exp_().nan_to_num_(0);
  // A GPU's running sum of floats depends on timing, and that of integers does not. No odds exceed
  // 1, so there is room for eight million words.
  constexpr double kFixedPointOne = 0x1p40;
  const at::Tensor sums = (odds * kFixedPointOne).to(at::kLong).cumsum(1).to(at::kDouble);
  at::Tensor last = at::searchsorted(sums, sums.narrow(1, -1, 1) * options.top_p);
  if (options.min_p > 0) {
    last = last.minimum(odds.ge(options.min_p).sum(1, /*keepdim=*/true) - 1).clamp_min(0);
  }
  std::vector<double> draws;
  draws.reserve(keys.size());
  for (const RandomKey key : keys) draws.push_back(key.uniform());
  const at::Tensor drawn =
      sums.gather(1, last) * ops::upload(at::tensor(draws), logits.device()).unsqueeze(1);
  const at::Tensor place =
      at::searchsorted(sums, drawn, /*out_int32=*/false, /*right=*/true).minimum(last);
  return at::where(largest.isfinite(), ids.defined() ? ids.gather(1, place) : place, kNoToken);
}

}  // namespace

std::vector<TokenId> sample_tokens(const at::Tensor& logits, const Sampling& options,
                                   std::span<const RandomKey> keys) {
  std::vector<TokenId> ids(keys.size());
  if (logits.is_cpu() && !ops::is_gpu(logits.device())) {
    for (std::int64_t row = 0; row < std::ssize(ids); ++row) {
      ids[row] = sample_on_host(logits[row], options, keys[row]);
    }
  } else {
    const at::Tensor chosen =
        sample_on_device(logits, options, keys).to(c10::CppTypeToScalarType<TokenId>()).cpu();
    std::copy_n(chosen.const_data_ptr<TokenId>(), ids.size(), ids.begin());
  }
  if (std::ranges::count(ids, kNoToken) > 0) throw Error("the model's logits are not finite");
  return ids;
}

}  // namespace tactus::tasks
