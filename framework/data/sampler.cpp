#include "tactus/data/sampler.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/data/batch.h"
#include "tactus/data/permutation.h"

namespace tactus::detail {
namespace {

constexpr std::uint64_t kOrderStream = 0;
constexpr std::uint64_t kSampleStream = 1;

void check_rows(const TensorMap& tensors, std::int64_t rows, std::string_view kind) {
  for (const auto& [name, tensor] : tensors) {
    if (tensor.dim() > 0 && tensor.size(0) == rows) continue;
    throw Error(std::format("the dataset's tensor \"{}\" needs one row for each of {} {}", name,
                            rows, kind));
  }
}

std::int64_t length_of(const Dataset& data, std::int64_t index, const BatchShape& shape) {
  const std::int64_t whole = data.tokens_in(index);
  return std::min(whole, shape.max_length.value_or(whole));
}

void truncate_samples(Batch& batch, std::int64_t max_length) {
  if (batch.offsets.empty()) return;
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> offsets = {0};
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    const std::int64_t length = std::min(batch.offsets[i] - batch.offsets[i - 1], max_length);
    for (std::int64_t at = 0; at + 1 < length; ++at) kept.push_back(batch.offsets[i - 1] + at);
    if (length > 0) kept.push_back(batch.offsets[i] - 1);
    offsets.push_back(std::ssize(kept));
  }
  batch.offsets = std::move(offsets);
  const at::Tensor rows = at::tensor(kept, at::kLong);
  for (auto& [name, tensor] : batch.per_token) tensor = tensor.index_select(0, rows);
}

}  // namespace

BatchPlan Sampler::plan(DataPosition start, const BatchShape& shape) const {
  const std::int64_t size = data->size();
  const Permutation order(size, key[kOrderStream][start.epoch]);
  BatchPlan batch{.start = start, .next = start, .shape = shape};
  for (std::int64_t used = 0; batch.next.sample < size; ++batch.next.sample) {
    const std::int64_t index = shuffle ? order[batch.next.sample] : batch.next.sample;
    const std::int64_t tokens = length_of(*data, index, shape);
    used += shape.size.in_tokens ? tokens : 1;
    if (used == 0) throw InputError("a batch size in tokens needs data that has tokens");
    if (used > shape.size.count && !batch.indices.empty()) return batch;
    batch.indices.push_back(index);
    batch.tokens += tokens;
  }
  batch.next = {.epoch = start.epoch + 1};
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
  Batch batch = data->load(indices);
  batch.keys.clear();
  const RandomKey epoch = key[kSampleStream][plan.start.epoch];
  for (const std::int64_t index : indices) batch.keys.push_back(epoch[index]);

  if (!batch.offsets.empty() && batch.offsets.size() != indices.size() + 1) {
    throw Error(std::format("the dataset gave {} offsets for {} samples; expected one more",
                            batch.offsets.size(), indices.size()));
  }
  check_rows(batch.per_sample, batch.samples(), "samples");
  check_rows(batch.per_token, batch.tokens(), "tokens");
  if (plan.shape.max_length) truncate_samples(batch, *plan.shape.max_length);
  batch.mask_probability = plan.shape.mask_probability;
  return batch;
}

std::int64_t Sampler::batches_in_epoch(std::int64_t epoch) const {
  if (!batch_size.in_tokens) return ((data->size() - 1) / batch_size.count) + 1;
  std::int64_t batches = 0;
  for (DataPosition at{.epoch = epoch}; at.epoch == epoch; at = plan(at).next) ++batches;
  return batches;
}

}  // namespace tactus::detail
