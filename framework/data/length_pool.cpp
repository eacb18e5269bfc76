#include "data/length_pool.h"

#include <algorithm>

#include "data/permutation.h"

namespace tactus::detail {
namespace {

std::int64_t samples_in_pool(const Dataset& data, BatchSize size) {
  constexpr std::int64_t kBatches = 100;
  const double each = size.in_tokens ? std::max(1.0, typical_length(data)) : 1;
  const auto samples = static_cast<std::int64_t>(static_cast<double>(size.count) / each);
  return kBatches * std::clamp<std::int64_t>(samples, 1, data.size());
}

}  // namespace

LengthPool::LengthPool(const Dataset& data, BatchSize batch_size, DataPosition position,
                       const std::function<std::int64_t(std::int64_t)>& index_at, RandomKey key)
    : start_(position) {
  const std::int64_t capacity = samples_in_pool(data, batch_size);
  start_.sample -= position.sample % capacity;
  const std::int64_t count = std::min(capacity, data.size() - start_.sample);
  struct Measured {
    std::int64_t index;
    std::int64_t length;
  };
  std::vector<Measured> samples(count);
  for (std::int64_t i = 0; i < count; ++i) {
    samples[i].index = index_at(start_.sample + i);
    samples[i].length = data.tokens_in(samples[i].index);
  }
  // The batch that is not full stays last and unsorted, or drop_last would drop the longest
  // samples.
  const std::int64_t left_over = batch_size.in_tokens ? 0 : count % batch_size.count;
  std::ranges::stable_sort(samples.begin(), samples.end() - left_over, {}, &Measured::length);

  std::vector<std::vector<Entry>> batches;
  std::int64_t used = 0;
  for (const auto& [index, length] : samples) {
    const std::int64_t cost = batch_size.in_tokens ? length : 1;
    if (batches.empty() || used + cost > batch_size.count) {
      batches.emplace_back();
      used = 0;
    }
    used += cost;
    batches.back().push_back({index, batches.back().empty()});
  }

  const std::int64_t shuffled = std::ssize(batches) - (left_over > 0 ? 1 : 0);
  const Permutation order(shuffled, key[start_.epoch][start_.sample]);
  for (std::int64_t i = 0; i < std::ssize(batches); ++i) {
    std::ranges::copy(batches[i < shuffled ? order[i] : i], std::back_inserter(entries_));
  }
}

}  // namespace tactus::detail
