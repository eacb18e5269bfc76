#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tactus/core/errors.h"
#include "tactus/core/random.h"
#include "tactus/data/batch.h"
#include "tactus/data/batch_shape.h"
#include "tactus/train/component.h"
#include "tactus/train/saved_state.h"
#include "tactus/train/state.h"

namespace tactus {

namespace detail {

/// Of all processes' shares of a batch.
struct BatchTotals {
  std::int64_t samples = 0;
  std::int64_t tokens = 0;
};

}  // namespace detail

/// What the Trainer asks a BatchSource for.
struct BatchRequest {
  /// `train.batch_size` and what algorithms have made of it, for all processes together. A source
  /// may give another number of samples, but no longer ones.
  BatchShape shape;
  /// The randomness of this batch, from the seed and the batch's number. All processes get the
  /// same.
  RandomKey key;
  /// This process among those that share each batch. Processes that split one model by tensor
  /// parallelism have the same rank, and must be given the same samples.
  int rank = 0;
  int processes = 1;
};

/// What a BatchSource gives the Trainer.
struct SourcedBatch {
  /// This process's share, on the CPU. It may be empty. Samples that have no keys are given some.
  Batch batch;
  /// Only a source that has epochs may set it.
  bool completes_epoch = false;
  /// Set by Tactus's own sources, whose batches are counted and prepared already.
  std::optional<detail::BatchTotals> totals;
  /// What the clock counts in place of the samples of all shares, such as the prompts of a rollout.
  std::optional<std::int64_t> counted_samples;
};

/// A BatchSource gives up on a batch, in every process alike and with its position as it was. The
/// Trainer saves the run, and ends it with this error, or with Interrupted if is_asked_to_end().
class BatchAbandoned : public Error {
 public:
  using Error::Error;
};

/// Where training gets its batches: a stream, a simulator, or a policy's rollouts.
///
/// Its position is its state as a Component, which checkpoints carry and a rollback restores. That
/// must be the position after the last batch that next() gave, whatever has been read ahead. If it
/// differs between processes it is a rank's state, and the run needs as many processes to resume.
class BatchSource : public Component {
 public:
  /// The next batch, or nothing at the end and from then on. Training ends once no process gets a
  /// batch. Every process calls it once for each step, on the thread of the events and between
  /// BEFORE_DATALOADER and AFTER_DATALOADER, so it may use all of the Control, such as infer().
  virtual std::optional<SourcedBatch> next(const BatchRequest& request, const State& state,
                                           Control& control) = 0;

  /// The length of the first epoch. Without one, no time of the run can be given in epochs.
  virtual std::optional<std::int64_t> batches_per_epoch() const { return {}; }
  /// Text that changes when the data does, so that a run does not resume on other data. It must be
  /// the same in all processes.
  virtual std::string fingerprint() const { return name(); }
};

}  // namespace tactus
