#include "train/setup/batching.h"

#include "distributed/mesh.h"
#include "distributed/world.h"
#include "train/engine/engine.h"
#include "train/setup/layout_checks.h"

namespace tactus::detail {

Sampler training_sampler(const TrainerSetup& setup) {
  const Placement place =
      Mesh::data_placement(setup.world->group()->placement(), tensor_group_size(setup));
  // Child 0 of every seed's key is left to evaluation.
  return {setup.train_data,
          setup.train.batch_size,
          setup.train.shuffle,
          RandomKey(setup.run.seed)[1],
          place.rank,
          place.size,
          setup.train.drop_last,
          setup.train.bucket_by_length};
}

void shape_batch(const TrainerSetup& setup, const Progress& progress, BatchShape& shape) {
  for (const auto& algorithm : setup.algorithms) {
    with_error_context(*algorithm, "shape", [&] {
      algorithm->shape(progress, shape);
      if (shape.size.count < 1 || shape.max_length.value_or(1) < 1) {
        throw Error("a batch's size and length must be at least 1");
      }
      if (shape.max_length && setup.train_data->tokens_in(0) == 0) {
        throw InputError("it cuts sequences, and the training data has no tokens");
      }
    });
  }
}

std::shared_ptr<const Dataset> scored_data(const Evaluator& evaluator, BatchSize batch_size) {
  if (!evaluator.max_batches) return evaluator.data;
  const Sampler in_order{evaluator.data, batch_size, /*shuffle=*/false, RandomKey(0)};
  DataPosition end;
  for (std::int64_t batch = 0; batch < *evaluator.max_batches && end.epoch == 0; ++batch) {
    end = in_order.plan(end).next;
  }
  return end.epoch == 0 ? first_samples(evaluator.data, end.sample) : evaluator.data;
}

Progress initial_progress(const TrainerSetup& setup) {
  Progress progress{.max_duration = setup.train.max_duration};
  if (setup.train.iteration_length) {
    progress.epochs_per_iteration = setup.train.iteration_length->count();
  }
  if (!setup.train_data) return progress;

  progress.batches_per_epoch = training_sampler(setup).batches_in_epoch(0);
  BatchShape first{setup.train.batch_size};
  shape_batch(setup, progress, first);
  if (first.size != setup.train.batch_size || (first.size.in_tokens && first.max_length)) {
    progress.samples_per_epoch = setup.train_data->size();
  }
  return progress;
}

}  // namespace tactus::detail
