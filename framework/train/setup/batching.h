#pragma once

#include "data/sampler.h"
#include "tactus/train/trainer.h"

// How a setup's data becomes batches.
namespace tactus::detail {

/// The children of the seed's RandomKey.
inline constexpr std::uint64_t kEvaluationStream = 0;
inline constexpr std::uint64_t kSamplerStream = 1;
inline constexpr std::uint64_t kGeneratorStream = 2;
inline constexpr std::uint64_t kRequestStream = 3;
inline constexpr std::uint64_t kSourcedSampleStream = 4;
inline constexpr std::uint64_t kUpdateRoundingStream = 5;
inline constexpr std::uint64_t kGradientRoundingStream = 6;

/// Every evaluation has the same randomness, whatever the seed, so that its losses compare.
inline constexpr RandomKey kEvaluationKey = RandomKey(0)[kEvaluationStream];

/// Lets each algorithm shape the batch that begins at `progress.now`.
void shape_batch(const TrainerSetup& setup, const Progress& progress, BatchShape& shape);
/// The part of an evaluator's data that its batch limit leaves.
std::shared_ptr<const Dataset> scored_data(const Evaluator& evaluator, BatchSize batch_size);
/// `train.max_duration`, or what stands for it if it was not given.
Time length_of_run(const TrainerSetup& setup, const Progress& progress, bool is_in_parts = false);
/// The clock before the first batch. It is an InputError if the setup counts in epochs that its
/// source does not have.
Progress initial_progress(const TrainerSetup& setup);

}  // namespace tactus::detail
