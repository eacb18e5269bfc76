#include "tasks/causal_lm/sampling.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "tactus/core/errors.h"

namespace tactus::tasks {

TokenId sample_token(const at::Tensor& logits, const Sampling& options, RandomKey key) {
  const auto largest = logits.max().item<float>();
  if (!std::isfinite(largest)) throw Error("the model's logits are not finite");
  const std::int64_t words = logits.size(0);
  if (options.temperature == 0) {
    const at::Tensor dense = logits.contiguous();
    const std::span values(dense.const_data_ptr<float>(), words);
    return static_cast<TokenId>(std::ranges::find(values, largest) - values.begin());
  }

  at::Tensor candidates = logits;
  at::Tensor ids;
  if (options.top_k || options.top_p < 1 || options.min_p > 0) {
    std::tie(candidates, ids) = logits.topk(std::min(words, options.top_k.value_or(words)));
  }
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

}  // namespace tactus::tasks
