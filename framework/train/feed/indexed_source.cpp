#include "train/feed/indexed_source.h"

#include <utility>

#include "tactus/train/model.h"
#include "train/setup/batching.h"
#include "train/step/device_batch.h"
#include "train/step/model_errors.h"

namespace tactus::detail {

Sampler IndexedSource::sampler(int rank, int processes) const {
  const TrainOptions& train = setup_.train;
  return {.data = setup_.train_data,
          .batch_size = train.batch_size,
          .shuffle = train.shuffle,
          .key = RandomKey(setup_.run.seed)[kSamplerStream],
          .rank = rank,
          .processes = processes,
          .drop_last = train.drop_last,
          .bucket_by_length = train.bucket_by_length,
          .is_training = true};
}

std::optional<SourcedBatch> IndexedSource::next(const BatchRequest& request, const State& state,
                                                Control& /*control*/) {
  if (!loader_) {
    const auto prepare = [this, device = state.device()](Batch& batch) {
      prepare_batch(*setup_.model, batch, setup_.train_data.get());
      pin(batch, device);
    };
    // It works ahead of the requests, and so asks for the shapes itself.
    loader_.emplace(sampler(request.rank, request.processes), prepare, setup_.train.loader_threads,
                    std::bind_front(shape_batch, std::cref(setup_)));
  }
  auto [batch, samples, tokens, completes_epoch] = loader_->batch_at(state.progress());
  return SourcedBatch{std::move(batch), completes_epoch, BatchTotals{samples, tokens}};
}

std::optional<std::int64_t> IndexedSource::batches_per_epoch() const {
  return sampler(0, 1).batches_in_epoch(0);
}

std::shared_ptr<BatchSource> training_source(const TrainerSetup& setup) {
  return setup.batch_source ? setup.batch_source : std::make_shared<IndexedSource>(setup);
}

}  // namespace tactus::detail
