#pragma once

#include <memory>

#include "tactus/data/batch.h"
#include "tactus/ops/shared_prefixes.h"

namespace tactus::tasks {

/// What a causal backbone must see of a batch in order to give the vectors of some of its tokens:
/// each sample up to its last wanted token, and what neighbours begin with only once.
struct DistinctTokens {
  /// `positions` are in the batch, on the host. There must be at least one.
  DistinctTokens(const Batch& batch, const at::Tensor& positions);

  /// A sample for each beginning that was seen before, and so is spared. It has only offsets.
  Batch spared() const;

  std::shared_ptr<const ops::SharedPrefixes> prefixes;
  /// On the host. Its "input_ids" are the rows of the prefixes.
  Batch rows;
  /// The row of each of the positions.
  at::Tensor wanted;
};

}  // namespace tactus::tasks
