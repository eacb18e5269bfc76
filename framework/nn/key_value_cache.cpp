#include "tactus/nn/key_value_cache.h"

#include <ATen/ATen.h>

#include <algorithm>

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

void KeyValueCache::keep_only(const std::vector<std::int64_t>& sequences) {
  const at::Tensor rows = ops::upload(at::tensor(sequences), rows_.device());
  for (const auto& [mixer, state] : states_) state->keep_only(rows);
  std::vector<std::int64_t> kept;
  kept.reserve(sequences.size());
  for (const std::int64_t sequence : sequences) kept.push_back(lengths_.at(sequence));
  lengths_ = std::move(kept);
}

}  // namespace tactus::nn
