#include "tasks/common/needed_tokens.h"

#include <ATen/ATen.h>

#include <format>

#include "ops/gpu.h"
#include "tactus/core/errors.h"

namespace tactus::tasks {

NeededTokens::NeededTokens(const Batch& batch, const at::Tensor& positions, std::int64_t fewest) {
  const auto position_of = positions.accessor<std::int64_t, 1>();
  std::vector<bool> is_wanted(batch.tokens());
  for (std::int64_t i = 0; i < positions.numel(); ++i) {
    const std::int64_t position = position_of[i];
    if (position < 0 || position >= batch.tokens()) {
      throw Error(std::format("a batch of {} tokens has no position {}", batch.tokens(), position));
    }
    is_wanted[position] = true;
  }

  std::vector<std::int64_t> tokens;
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    std::int64_t end = batch.offsets[i];
    while (end > batch.offsets[i - 1] + fewest && !is_wanted[end - 1]) --end;
    for (std::int64_t token = batch.offsets[i - 1]; token < end; ++token) tokens.push_back(token);
    offsets.push_back(std::ssize(tokens));
  }
  kept = at::tensor(tokens);
  wanted = at::searchsorted(kept, positions.contiguous());
}

Batch NeededTokens::shortened(const Batch& batch) const {
  Batch result = batch;
  result.offsets = offsets;
  for (auto& [name, tensor] : result.per_token) {
    tensor = tensor.index_select(0, ops::upload(kept, tensor.device()));
  }
  if (batch.host_copy) result.host_copy = std::make_shared<Batch>(shortened(*batch.host_copy));
  return result;
}

}  // namespace tactus::tasks
