#pragma once

#include "distributed/process_group.h"
#include "tactus/data/batch.h"

// Processes that share the statistics of batch norm must all run the model equally often.
namespace tactus::detail {

/// Each sample twice. LibTorch's batch norm refuses a single one before it could be shared.
Batch doubled(const Batch& batch);

/// A sample for the passes that a process has none of its own for: the first of its `share`, or of
/// the first process that has any. All must call it.
Batch stand_in_for(const Batch& share, ProcessGroup& group, c10::Device device);

}  // namespace tactus::detail
