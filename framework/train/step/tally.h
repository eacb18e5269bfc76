#pragma once

#include <vector>

#include "train/engine/run_context.h"
#include "train/step/loss_total.h"

// What the processes tell each other in a step: one message between their hosts before the passes,
// and one sum on their devices after them. Both carry rank 0's time.
namespace tactus::detail {

struct BatchTally {
  /// Of all processes.
  std::int64_t tokens = 0;
  /// Those of the busiest.
  std::int64_t passes = 0;
  /// Whether another process has fewer.
  bool is_uneven = false;
};

/// Also makes the loss's weights those of the whole batch.
BatchTally tally_batch(RunContext& run, BatchTally own, LossTotal& loss);

struct PassReport {
  /// The microbatch size that ran out of memory, or 0.
  std::int64_t too_many = 0;
  /// From Parallelism::finish_gradients().
  std::vector<double> had_gradients;
  /// Whether all begin again after one has run out of memory. Otherwise that one throws.
  bool may_retry = false;
};

/// Makes the loss's sums those of the whole batch, and drops the gradients that no process had.
/// Returns the largest `too_many`. The host waits for a GPU only if the answer may matter to it.
std::int64_t tally_passes(RunContext& run, const PassReport& own, LossTotal& loss);

/// [processes, numbers] on the host: equally many from each, which travel through the device.
at::Tensor gather_through(c10::Device device, ProcessGroup& group,
                          const std::vector<std::int64_t>& numbers);

}  // namespace tactus::detail
