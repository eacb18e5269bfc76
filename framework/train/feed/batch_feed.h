#pragma once

#include "data/loader.h"
#include "train/engine/run_context.h"

namespace tactus::detail {

/// Gives the training loop the batches of the run's BatchSource, checked, counted over all
/// processes and prepared for the model.
class BatchFeed {
 public:
  explicit BatchFeed(RunContext& run);

  /// Every process must call it. Once the source has ended in all, it asks the run to stop and
  /// returns nothing. A BatchAbandoned keeps its type.
  std::optional<LoadedBatch> next();

 private:
  std::optional<LoadedBatch> draw(const BatchRequest& request, const State& state,
                                  Control& control);
  void check_share(const SourcedBatch& share, const BatchShape& shape) const;
  /// `first` is the place of its first sample in the whole batch.
  void prepare_share(Batch& share, std::int64_t first, const BatchShape& shape) const;

  RunContext& run_;
  std::shared_ptr<BatchSource> source_;
};

}  // namespace tactus::detail
