#include "tactus/nn/key_value_cache.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/cached_attention.h"
#include "ops/gpu.h"
#include "tactus/core/errors.h"

namespace tactus::nn {

void KeyValueCache::begin_pass(const ops::Sequences& added, c10::Device device) {
  const std::vector<std::int64_t>& counts = added.lengths();
  if (passes_++ == 0) lengths_.resize(counts.size());
  if (!is_first_pass() && counts != std::vector<std::int64_t>(lengths_.size(), 1)) {
    throw Error("after its first pass, a key-value cache takes one token of each sequence");
  }
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> positions;
  for (std::int64_t row = 0; row < std::ssize(counts); ++row) {
    rows.insert(rows.end(), counts[row], row);
    while (positions.size() < rows.size()) positions.push_back(lengths_[row]++);
  }
  longest_ = std::ranges::max(lengths_);
  positions_ = at::tensor(positions);
  rows_ = ops::upload(at::tensor(rows), device);
  places_ = ops::upload(positions_, device);
}

void KeyValueCache::store(const Attention* layer, const at::Tensor& qkv, ops::HeadCounts heads) {
  const at::Tensor added = qkv.unflatten(1, {heads.total(), -1}).slice(1, heads.queries);
  at::Tensor& stored = layers_[layer];
  if (!stored.defined()) {
    stored = qkv.new_empty({std::ssize(lengths_), added.size(1), 0, added.size(2)});
  }
  if (stored.size(2) < longest_) {
    // Growing by a share of its size keeps the copying in proportion to the tokens.
    constexpr std::int64_t kLeastGrowth = 64;
    const std::int64_t room = longest_ + std::max(kLeastGrowth, longest_ / 4);
    stored = at::constant_pad_nd(stored, {0, 0, 0, room - stored.size(2)});
  }
  stored.transpose(1, 2).index_put_({rows_, places_}, added);
}

at::Tensor KeyValueCache::attend(const Attention* layer, const at::Tensor& qkv,
                                 ops::HeadCounts heads, const std::vector<double>& slopes,
                                 std::optional<std::int64_t> window) const {
  return ops::cached_attention(heads.split(qkv)[0], {layers_.at(layer), places_, longest_}, slopes,
                               window);
}

void KeyValueCache::keep_only(const std::vector<std::int64_t>& sequences) {
  const at::Tensor rows = ops::upload(at::tensor(sequences), rows_.device());
  for (auto& [layer, stored] : layers_) stored = stored.index_select(0, rows);
  std::vector<std::int64_t> kept;
  kept.reserve(sequences.size());
  for (const std::int64_t sequence : sequences) kept.push_back(lengths_.at(sequence));
  lengths_ = std::move(kept);
}

}  // namespace tactus::nn
