#include "tasks/causal_lm/sampling.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "ops/cpu/parallel.h"
#include "ops/gpu.h"
#include "tactus/core/errors.h"

// Each way to a token gives kNoToken where the largest logit is not finite.
namespace tactus::tasks {
namespace {

bool is_truncated(const Sampling& options) {
  return options.top_k || options.top_p < 1 || options.min_p > 0;
}

// The softmax of [rows, words] at a temperature.
struct Softmax {
  Softmax(const at::Tensor& logits, double temperature) {
    constexpr double kLeastTemperature = 1e-30;
    // Its exponential is 0, and unlike that of -∞ its product with 0 is a number.
    constexpr double kRuledOut = -1000;
    scaled = logits - logits.amax(1, /*keepdim=*/true);
    if (temperature != 1) scaled.div_(std::max(temperature, kLeastTemperature));
    probabilities = scaled.clamp_min_(kRuledOut).softmax(1);
  }
  at::Tensor entropy() const {
    return -(probabilities.amax(1).log() + (probabilities * scaled).sum(1));
  }

  at::Tensor scaled, probabilities;
};

// [rows, 1]: a column of each row, by its share of the row's sum. This is the Gumbel-max trick.
at::Tensor race(const at::Tensor& odds, std::span<const RandomKey> keys, std::uint64_t round) {
  const at::Tensor times = at::empty(odds.sizes(), at::kFloat);
  auto* next = times.data_ptr<float>();
  for (const RandomKey key : keys) {
    for (std::int64_t column = 0; column < odds.size(1); ++column) {
      const double time = -std::log1p(-key[round][column].uniform());
      *next++ = std::max(static_cast<float>(time), 1e-30F);
    }
  }
  return (odds / ops::upload(times, odds.device())).argmax(1, /*keepdim=*/true);
}

// [rows, 1], from all words. In a running sum, the logits' rounding would move the bounds of the
// unlikely words by more than their width, so texts would vary with the batch. A race changes only
// where two nearly tie. There is one among blocks of words and one within, to save random numbers.
at::Tensor sample_among_all(const at::Tensor& probabilities, std::span<const RandomKey> keys) {
  const std::int64_t words = probabilities.size(1);
  const std::int64_t width = std::int64_t{1} << (std::bit_width<std::uint64_t>(words) / 2);
  const std::int64_t missing = (width - (words % width)) % width;
  const at::Tensor blocks =
      (missing > 0 ? at::constant_pad_nd(probabilities, {0, missing}) : probabilities)
          .unflatten(1, {-1, width});
  const at::Tensor sums = blocks.sum(2);
  const at::Tensor block = race(sums, keys, 0);
  const at::Tensor within = blocks.gather(1, block.unsqueeze(2).expand({-1, 1, width})).squeeze(1);
  return at::where(sums.narrow(1, 0, 1).isfinite(), (block * width) + race(within, keys, 1),
                   kNoToken);
}

// The likeliest of one row's logits in order: all that top-k keeps, with any that tie with the last
// as in transformers, or else enough for top-p and min-p. Sorting all would take most of the time.
struct Candidates {
  Candidates(const at::Tensor& logits, float largest, const Sampling& options) {
    const auto odds_of = [&](const at::Tensor& some) {
      return ((some.to(at::kDouble) - largest) / options.temperature).exp();
    };
    const auto count = [](const at::Tensor& is_kept) {
      return is_kept.count_nonzero().item<std::int64_t>();
    };
    const std::int64_t words = logits.numel();
    at::Tensor values;
    if (options.top_k) {
      std::tie(values, ids) = logits.topk(std::min(words, *options.top_k));
      const std::int64_t with_ties = count(logits.ge(values[-1]));
      if (with_ties > values.numel()) std::tie(values, ids) = logits.topk(with_ties);
      odds = odds_of(values);
      total = odds.sum().item<double>();
      return;
    }
    const at::Tensor all = odds_of(logits);
    total = all.sum().item<double>();
    // The words below this have less than 1 - top_p together.
    const double least = (1 - options.top_p) * total / static_cast<double>(words);
    std::tie(values, ids) = logits.topk(count(all.ge(std::clamp(least, options.min_p, 1.0))));
    odds = odds_of(values);
  }

  at::Tensor ids, odds;
  /// The odds of which top-p takes its share.
  double total = 0;
};

// For one row, greedily or from the likeliest.
TokenId sample_on_host(const at::Tensor& logits, const Sampling& options, RandomKey key) {
  const auto largest = logits.max().item<float>();
  if (!std::isfinite(largest)) return kNoToken;
  if (options.temperature == 0) {
    const at::Tensor dense = logits.contiguous();
    const std::span values(dense.const_data_ptr<float>(), dense.numel());
    return static_cast<TokenId>(std::ranges::find(values, largest) - values.begin());
  }

  const Candidates candidates(logits, largest, options);
  const at::Tensor running = candidates.odds.cumsum(0);
  const std::span sums(running.const_data_ptr<double>(), running.numel());
  auto last =
      std::ranges::lower_bound(sums, std::min(options.top_p * candidates.total, sums.back()));
  if (options.min_p > 0) {
    const auto likely = candidates.odds.ge(options.min_p).sum().item<std::int64_t>();
    last = std::min(last, sums.begin() + likely - 1);
  }
  const std::int64_t place =
      std::upper_bound(sums.begin(), last, key.uniform() * *last) - sums.begin();
  return static_cast<TokenId>(candidates.ids.const_data_ptr<std::int64_t>()[place]);
}

// The same for all rows at once, as [rows, 1].
at::Tensor sample_on_device(const at::Tensor& logits, const Sampling& options,
                            std::span<const RandomKey> keys) {
  const auto [largest, likeliest] = logits.max(1, /*keepdim=*/true);
  if (options.temperature == 0) return at::where(largest.isfinite(), likeliest, kNoToken);

  // All are sorted, since the host would have to wait to learn how many tie.
  const auto [candidates, ids] = logits.topk(logits.size(1));
  const at::Tensor odds =
      candidates.to(at::kDouble).sub_(largest).div_(options.temperature).exp_().nan_to_num_(0);
  if (options.top_k && *options.top_k < logits.size(1)) {
    odds.masked_fill_(candidates < candidates.narrow(1, *options.top_k - 1, 1), 0);
  }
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
  return at::where(largest.isfinite(), ids.gather(1, place), kNoToken);
}

template <class Number>
void download_into(std::span<Number> numbers, const at::Tensor& tensor) {
  const at::Tensor copy = tensor.to(c10::CppTypeToScalarType<Number>()).cpu().contiguous();
  std::copy_n(copy.const_data_ptr<Number>(), numbers.size(), numbers.begin());
}

// The host takes one row at a time, which then stays in its cache.
void sample_rows(const at::Tensor& logits, const Sampling& options, std::span<const RandomKey> keys,
                 bool is_on_host, std::span<TokenId> ids, std::span<double> entropies) {
  const bool is_among_all = options.temperature > 0 && !is_truncated(options);
  if (is_among_all || !entropies.empty()) {
    const Softmax softmax(logits, options.temperature);
    const at::Tensor entropy = entropies.empty() ? at::Tensor() : softmax.entropy();
    if (is_among_all) download_into(ids, sample_among_all(softmax.probabilities, keys));
    if (entropy.defined()) download_into(entropies, entropy);
  }
  if (is_among_all) return;
  if (is_on_host) {
    ids[0] = sample_on_host(logits[0], options, keys[0]);
  } else {
    download_into(ids, sample_on_device(logits, options, keys));
  }
}

}  // namespace

std::vector<TokenId> sample_tokens(const at::Tensor& logits, const Sampling& options,
                                   std::span<const RandomKey> keys, std::span<double> entropies) {
  std::vector<TokenId> ids(keys.size());
  if (options.temperature == 0) entropies = {};
  if (logits.is_cpu() && !ops::is_gpu(logits.device())) {
    ops::cpu::parallel_jobs(std::ssize(ids), [&, values = logits.detach()](std::int64_t row) {
      sample_rows(values.narrow(0, row, 1), options, keys.subspan(row, 1), /*is_on_host=*/true,
                  std::span(ids).subspan(row, 1),
                  entropies.empty() ? entropies : entropies.subspan(row, 1));
    });
  } else {
    sample_rows(logits, options, keys, /*is_on_host=*/false, ids, entropies);
  }
  if (std::ranges::count(ids, kNoToken) > 0) throw Error("the model's logits are not finite");
  return ids;
}

}  // namespace tactus::tasks
