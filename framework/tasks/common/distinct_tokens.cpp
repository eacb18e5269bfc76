#include "tasks/common/distinct_tokens.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "tasks/common/needed_tokens.h"

namespace tactus::tasks {

DistinctTokens::DistinctTokens(const Batch& batch, const at::Tensor& positions) {
  NeededTokens needed(batch, positions, /*fewest=*/0);
  // Samples that have nothing left are dropped.
  needed.offsets.erase(std::ranges::unique(needed.offsets).begin(), needed.offsets.end());
  const at::Tensor ids = batch.on_host().at("input_ids").index_select(0, needed.kept);
  prefixes = std::make_shared<ops::SharedPrefixes>(ids, std::move(needed.offsets));
  rows = {.per_token = {{"input_ids", prefixes->contract(ids)}},
          .offsets = prefixes->own_offsets()};
  wanted = at::tensor(prefixes->rows()).index_select(0, needed.wanted);
}

Batch DistinctTokens::spared() const {
  Batch beginnings{.offsets = prefixes->whole().offsets()};
  for (std::size_t i = 0; i < rows.offsets.size(); ++i) beginnings.offsets[i] -= rows.offsets[i];
  return beginnings;
}

}  // namespace tactus::tasks
