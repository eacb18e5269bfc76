#pragma once

#include "data/sampler.h"
#include "tactus/train/trainer.h"

// How a setup's data becomes batches.
namespace tactus::detail {

/// Every evaluation has the same randomness, whatever the seed, so that its losses compare.
inline constexpr RandomKey kEvaluationKey = RandomKey(0)[0];

/// The order of the training data. `setup.train_data` must be set.
Sampler training_sampler(const TrainerSetup& setup);
/// Lets each algorithm shape the batch that begins at `progress.now`.
void shape_batch(const TrainerSetup& setup, const Progress& progress, BatchShape& shape);
/// The part of an evaluator's data that its batch limit leaves.
std::shared_ptr<const Dataset> scored_data(const Evaluator& evaluator, BatchSize batch_size);
/// The clock before the first batch.
Progress initial_progress(const TrainerSetup& setup);

}  // namespace tactus::detail
