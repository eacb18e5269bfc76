#include "tactus/nn/key_value_cache.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <numeric>
#include <set>
#include <utility>

#include "ops/gpu.h"
#include "tactus/core/errors.h"

namespace tactus::nn {

void KeyValueCache::check_pass(const std::vector<std::int64_t>& selected,
                               const ops::Sequences& added) const {
  const std::vector<std::int64_t>& counts = added.lengths();
  if (counts.empty() || std::ranges::min(counts) == 0 || selected.size() != counts.size() ||
      std::set(selected.begin(), selected.end()).size() != counts.size()) {
    throw Error("a key-value cache needs a sequence of its own, and a token, for each sample");
  }
  const bool continues_each = std::ssize(selected) == sequences() && added.longest() == 1 &&
                              std::ranges::is_sorted(selected) && selected.back() < sequences();
  if (!continues_each && !takes_any_pass()) {
    throw Error("after its first pass, this key-value cache takes one token of each sequence");
  }
}

void KeyValueCache::begin_pass(const ops::Sequences& added, c10::Device device) {
  std::vector<std::int64_t> selected = std::exchange(selected_, {});
  if (selected.empty()) {
    selected.resize(added.lengths().size());
    std::iota(selected.begin(), selected.end(), 0);
  }
  check_pass(selected, added);
  ++passes_;
  begins_sequences_ = std::ranges::min(selected) >= sequences();
  slots_.resize(std::max(sequences(), std::ranges::max(selected) + 1));

  std::vector<std::int64_t> unused = free_slots();
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> positions;
  std::vector<std::int64_t> new_slots;
  for (std::size_t sample = 0; sample < selected.size(); ++sample) {
    std::vector<std::int64_t>& own = slots_.at(selected[sample]);
    for (std::int64_t token = 0; token < added.lengths()[sample]; ++token) {
      if (unused.empty()) unused.push_back(slot_count_++);
      rows.push_back(selected[sample]);
      positions.push_back(std::ssize(own));
      new_slots.push_back(own.emplace_back(unused.back()));
      unused.pop_back();
    }
  }
  positions_ = at::tensor(positions);
  places_ = ops::upload(positions_, device);
  rows_ = ops::upload(at::tensor(rows), device);
  new_slots_ = ops::upload(at::tensor(new_slots), device);
  slot_table_ = ops::upload(table_of(selected), device);
}

std::vector<std::int64_t> KeyValueCache::free_slots() const {
  std::vector<std::uint8_t> is_used(slot_count_);
  for (const std::vector<std::int64_t>& sequence : slots_) {
    for (const std::int64_t slot : sequence) is_used[slot] = 1;
  }
  std::vector<std::int64_t> unused;
  for (std::int64_t slot = slot_count_; slot-- > 0;) {
    if (is_used[slot] == 0) unused.push_back(slot);
  }
  return unused;
}

at::Tensor KeyValueCache::table_of(const std::vector<std::int64_t>& selected) const {
  std::int64_t width = 0;
  for (const std::int64_t sequence : selected) {
    width = std::max(width, std::ssize(slots_[sequence]));
  }
  at::Tensor table = at::empty({std::ssize(selected), width}, at::kLong);
  auto* next = table.data_ptr<std::int64_t>();
  for (const std::int64_t sequence : selected) {
    const std::vector<std::int64_t>& own = slots_[sequence];
    next = std::fill_n(std::ranges::copy(own, next).out, width - std::ssize(own), own.back());
  }
  return table;
}

void KeyValueCache::keep_only(const std::vector<std::int64_t>& sequences) {
  std::vector<std::vector<std::int64_t>> kept;
  kept.reserve(sequences.size());
  for (const std::int64_t sequence : sequences) kept.push_back(slots_.at(sequence));
  slots_ = std::move(kept);
  if (states_.empty()) return;
  const at::Tensor rows = ops::upload(at::tensor(sequences), rows_.device());
  for (const auto& [mixer, state] : states_) state->keep_only(rows);
}

void KeyValueCache::cut_back(std::int64_t sequence, std::int64_t length) {
  std::vector<std::int64_t>& own = slots_.at(sequence);
  if (length < 0 || length > std::ssize(own)) {
    throw Error(std::format("cut_back: expected 0 to {} tokens, got {}", own.size(), length));
  }
  if (!can_cut_back()) throw Error("the model has a mixer that cannot forget its last tokens");
  own.resize(length);
}

bool KeyValueCache::takes_any_pass() const {
  return std::ranges::all_of(states_, [](const auto& one) { return one.second->takes_any_pass(); });
}

bool KeyValueCache::can_cut_back() const {
  return takes_any_pass() &&
         std::ranges::all_of(states_, [](const auto& one) { return one.second->can_cut_back(); });
}

std::int64_t KeyValueCache::longest() const {
  std::int64_t most = 0;
  for (const std::vector<std::int64_t>& own : slots_) most = std::max(most, std::ssize(own));
  return most;
}

}  // namespace tactus::nn
