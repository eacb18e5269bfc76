#include "tactus/train/dataset_source.h"

#include <algorithm>

#include "train/feed/indexed_source.h"

namespace tactus {

void DatasetSource::attach(const TrainerSetup& setup) {
  sampler_ = std::make_shared<detail::Sampler>(detail::IndexedSource(setup).sampler(0, 1));
}

const detail::Sampler& DatasetSource::sampler() const {
  if (!sampler_) throw Error("a DatasetSource has no data until a Trainer has been made with it");
  return *sampler_;
}

std::optional<std::int64_t> DatasetSource::batches_per_epoch() const {
  return sampler().batches_in_epoch(0) * steps_per_batch();
}

std::string DatasetSource::fingerprint() const { return sampler().data->fingerprint(); }

SourcedBatch DatasetSource::next_rows(const BatchRequest& request, const State& state) const {
  const Timestamp& now = state.timestamp();
  // A run that resumes on less data may have counted more samples than that has.
  const std::int64_t place = std::min(now.sample_in_epoch, sampler().data->size() - 1);
  const detail::BatchPlan plan = sampler().plan({now.epoch, place}, request.shape);
  return {.batch = sampler().load(plan),
          .completes_epoch = plan.completes_epoch(),
          .counted_samples = std::ssize(plan.indices)};
}

}  // namespace tactus
