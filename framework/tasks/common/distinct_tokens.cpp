#include "tasks/common/distinct_tokens.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <span>

#include "tactus/core/errors.h"

namespace tactus::tasks {

DistinctTokens::DistinctTokens(const Batch& batch, const at::Tensor& positions) {
  const at::Tensor dense = positions.contiguous();
  const std::span<const std::int64_t> given(dense.const_data_ptr<std::int64_t>(), dense.numel());
  std::vector<bool> is_wanted(batch.tokens());
  for (const std::int64_t position : given) {
    if (position < 0 || position >= batch.tokens()) {
      throw Error(std::format("a batch of {} tokens has no position {}", batch.tokens(), position));
    }
    is_wanted[position] = true;
  }

  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> offsets = {0};
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    std::int64_t end = batch.offsets[i];
    while (end > batch.offsets[i - 1] && !is_wanted[end - 1]) --end;
    for (std::int64_t token = batch.offsets[i - 1]; token < end; ++token) kept.push_back(token);
    if (end > batch.offsets[i - 1]) offsets.push_back(std::ssize(kept));
  }
  const at::Tensor ids = batch.on_host().at("input_ids").index_select(0, at::tensor(kept));
  prefixes = std::make_shared<ops::SharedPrefixes>(ids, std::move(offsets));
  rows = {.per_token = {{"input_ids", prefixes->contract(ids)}},
          .offsets = prefixes->own_offsets()};

  std::vector<std::int64_t> found;
  found.reserve(given.size());
  for (const std::int64_t position : given) {
    found.push_back(prefixes->rows()[std::ranges::lower_bound(kept, position) - kept.begin()]);
  }
  wanted = at::tensor(found);
}

Batch DistinctTokens::spared() const {
  Batch beginnings{.offsets = prefixes->whole().offsets()};
  for (std::size_t i = 0; i < rows.offsets.size(); ++i) beginnings.offsets[i] -= rows.offsets[i];
  return beginnings;
}

}  // namespace tactus::tasks
