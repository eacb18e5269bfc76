#pragma once

#include "tactus/data/batch.h"

namespace tactus::tasks {

/// What a causal backbone must see of a batch in order to give the vectors of some of its tokens:
/// each sample up to its last wanted token.
struct NeededTokens {
  /// `positions` are in the batch, on the host. Each sample keeps at least `fewest` of its tokens.
  NeededTokens(const Batch& batch, const at::Tensor& positions, std::int64_t fewest);

  /// The batch with only these tokens.
  Batch shortened(const Batch& batch) const;

  /// int64, on the host: their places in the batch, and those of the positions among them.
  at::Tensor kept, wanted;
  /// Where each sample begins among them.
  std::vector<std::int64_t> offsets = {0};
};

}  // namespace tactus::tasks
