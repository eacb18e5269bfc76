#include "data/sampler.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "data/length_pool.h"
#include "data/permutation.h"
#include "tactus/core/errors.h"
#include "tactus/data/batch.h"

namespace tactus::detail {
namespace {

constexpr std::uint64_t kOrderStream = 0;
constexpr std::uint64_t kSampleStream = 1;
constexpr std::uint64_t kPoolStream = 2;
constexpr std::uint64_t kLoadingStream = 3;

std::int64_t length_of(const Dataset& data, std::int64_t index, const BatchShape& shape) {
  const std::int64_t whole = data.tokens_in(index);
  return std::min(whole, shape.max_length.value_or(whole));
}

void truncate_samples(Batch& batch, std::int64_t max_length, bool keeps_last) {
  if (batch.offsets.empty()) return;
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> offsets = {0};
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    const std::int64_t length = std::min(batch.offsets[i] - batch.offsets[i - 1], max_length);
    for (std::int64_t at = 0; at < length; ++at) kept.push_back(batch.offsets[i - 1] + at);
    if (keeps_last && length > 0) kept.back() = batch.offsets[i] - 1;
    offsets.push_back(std::ssize(kept));
  }
  batch.offsets = std::move(offsets);
  const at::Tensor rows = at::tensor(kept, at::kLong);
  for (auto& [name, tensor] : batch.per_token) tensor = tensor.index_select(0, rows);
}

// Takes samples until the batch is full, or the epoch ends. `is_full` says which.
BatchPlan fill_batch(const Sampler& sampler, DataPosition start, const BatchShape& shape,
                     bool& is_full) {
  const std::int64_t size = sampler.data->size();
  const RandomKey key = sampler.key[kOrderStream][start.epoch];
  const Permutation order(size, key);
  const auto index_at = [&](std::int64_t place) { return sampler.shuffle ? order[place] : place; };
  const bool has_usual_shape = shape.size == sampler.batch_size && !shape.max_length;

  BatchPlan batch{.start = start, .next = start, .shape = shape};
  std::int64_t used = 0;
  is_full = true;
  for (; batch.next.sample < size; ++batch.next.sample) {
    LengthPool::Entry entry{index_at(batch.next.sample)};
    if (sampler.bucket_by_length) {
      if (!sampler.pool || !sampler.pool->holds(batch.next)) {
        sampler.pool = std::make_shared<LengthPool>(*sampler.data, sampler.batch_size, batch.next,
                                                    index_at, sampler.key[kPoolStream]);
      }
      entry = sampler.pool->at(batch.next.sample);
    }
    const std::int64_t tokens = length_of(*sampler.data, entry.index, shape);
    used += shape.size.in_tokens ? tokens : 1;
    if (used == 0) throw InputError("a batch size in tokens needs data that has tokens");
    const bool is_beyond = used > shape.size.count || (entry.begins_batch && has_usual_shape);
    if (is_beyond && !batch.indices.empty()) return batch;
    batch.indices.push_back(entry.index);
    batch.tokens += tokens;
  }
  batch.next = {.epoch = start.epoch + 1};
  is_full = used >= shape.size.count;
  return batch;
}

}  // namespace

BatchPlan Sampler::plan(DataPosition start, const BatchShape& shape) const {
  bool is_full = true;
  BatchPlan batch = fill_batch(*this, start, shape, is_full);
  if (!drop_last) return batch;
  if (!is_full && start.sample == 0) {
    throw InputError("the training data does not fill one batch, and train.drop_last is set");
  }
  if (!batch.completes_epoch() && data->size() - batch.next.sample < shape.size.count) {
    fill_batch(*this, batch.next, shape, is_full);
    if (!is_full) batch.next = {.epoch = start.epoch + 1};
  }
  return batch;
}

std::span<const std::int64_t> Sampler::share_of(const BatchPlan& plan) const {
  if (processes == 1) return plan.indices;
  const std::int64_t total = plan.tokens > 0 ? plan.tokens : std::ssize(plan.indices);
  // Each sample goes to the process whose part of the tokens holds its middle.
  std::int64_t passed = 0;
  std::size_t first = 0;
  std::size_t count = 0;
  for (const std::int64_t index : plan.indices) {
    const std::int64_t length = plan.tokens > 0 ? length_of(*data, index, plan.shape) : 1;
    const std::int64_t owner =
        std::min<std::int64_t>(((2 * passed) + length) * processes / (2 * total), processes - 1);
    if (owner < rank) ++first;
    if (owner == rank) ++count;
    passed += length;
  }
  return std::span(plan.indices).subspan(first, count);
}

Batch Sampler::load(const BatchPlan& plan) const {
  const std::span<const std::int64_t> indices = share_of(plan);
  if (indices.empty()) return {};
  std::vector<RandomKey> keys;
  const RandomKey epoch = key[kSampleStream][plan.start.epoch];
  for (const std::int64_t index : indices) keys.push_back(epoch[index]);
  Batch batch = data->load_for({indices, keys, is_training, plan.shape.image_scale});
  batch.keys = std::move(keys);
  batch.indices.assign(indices.begin(), indices.end());

  check_layout(batch, "dataset");
  if (plan.shape.max_length) {
    truncate_samples(batch, *plan.shape.max_length, data->keeps_last_token());
  }
  batch.mask_probability = plan.shape.mask_probability;
  return batch;
}

RandomKey Sampler::generator_key(const BatchPlan& plan) const {
  return key[kLoadingStream][plan.start.epoch][plan.start.sample][rank];
}

std::int64_t Sampler::batches_in_epoch(std::int64_t epoch) const {
  if (!batch_size.in_tokens && (!drop_last || data->size() >= batch_size.count)) {
    return drop_last ? data->size() / batch_size.count
                     : ((data->size() - 1) / batch_size.count) + 1;
  }
  if (lengths_to_scan(*data) < data->size()) {
    // Too many to count. A budget is filled up to half a sample, on average.
    const double each = typical_length(*data);
    if (each == 0) throw InputError("a batch size in tokens needs data that has tokens");
    const double samples = std::max(1.0, (static_cast<double>(batch_size.count) / each) - 0.5);
    return std::llround(std::min(static_cast<double>(data->size()) / samples, 9e18));
  }
  std::int64_t batches = 0;
  for (DataPosition at{.epoch = epoch}; at.epoch == epoch; at = plan(at).next) ++batches;
  return batches;
}

}  // namespace tactus::detail
