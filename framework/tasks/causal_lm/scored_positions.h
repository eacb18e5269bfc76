#pragma once

#include "tactus/data/batch.h"

namespace tactus::tasks {

/// The batch's "labels", on the host. In a batch that has none, every token counts.
const at::Tensor& labels_on_host(const Batch& batch);
/// int64, on the host: the tokens whose successor in their sample has a label.
at::Tensor scored_positions(const Batch& batch);

}  // namespace tactus::tasks
