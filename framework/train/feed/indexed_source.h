#pragma once

#include "data/loader.h"
#include "tactus/train/dataset_source.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// A setup's `train_data` as a BatchSource. Its position is the clock, so it has nothing to save.
class IndexedSource final : public BatchSource {
 public:
  /// The setup must outlive it.
  explicit IndexedSource(const TrainerSetup& setup) : setup_(setup) {}

  std::optional<SourcedBatch> next(const BatchRequest& request, const State& state,
                                   Control& control) override;
  std::optional<std::int64_t> batches_per_epoch() const override;
  std::string fingerprint() const override { return setup_.train_data->fingerprint(); }
  Sampler sampler(int rank, int processes) const;

 private:
  const TrainerSetup& setup_;
  /// Its threads start with the first batch.
  std::optional<Loader> loader_;
};

/// The setup's own source, or else a new one over its `train_data`. It must have one of the two.
std::shared_ptr<BatchSource> training_source(const TrainerSetup& setup);

/// Null unless the setup's source is one.
inline DatasetSource* dataset_source_of(const TrainerSetup& setup) {
  return dynamic_cast<DatasetSource*>(setup.batch_source.get());
}

}  // namespace tactus::detail
