#include "train/setup/batching.h"

#include <format>

#include "train/engine/engine.h"
#include "train/evaluation/benchmark_rows.h"
#include "train/feed/indexed_source.h"

namespace tactus::detail {
namespace {

// A callback's times are refused as it first uses them.
void check_times(const TrainerSetup& setup, const Progress& progress) {
  const auto check = [](const std::string& place, const std::function<void()>& use) {
    try {
      use();
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", place, error.what()));
    }
  };
  const auto check_time = [&](const std::string& place, const std::optional<Time>& time) {
    if (time) check(place, [&, span = *time] { progress.resolve(span); });
  };
  check_time("train.max_duration", progress.max_duration);
  check_time("train.iteration_length", setup.train.iteration_length);
  for (const Evaluator& evaluator : setup.evaluators) {
    check_time(evaluator.interval ? std::format("evaluator \"{}\"", evaluator.name)
                                  : "train.eval_interval",
               evaluator.interval.value_or(setup.train.eval_interval).every());
  }
  if (setup.schedule) check("the schedule", [&] { setup.schedule->factor(progress); });
}

}  // namespace

void shape_batch(const TrainerSetup& setup, const Progress& progress, BatchShape& shape) {
  for (const auto& algorithm : setup.algorithms) {
    with_error_context(*algorithm, "shape", [&] {
      algorithm->shape(progress, shape);
      if (shape.size.count < 1 || shape.max_length.value_or(1) < 1) {
        throw Error("a batch's size and length must be at least 1");
      }
      if (shape.max_length && setup.train_data && setup.train_data->tokens_in(0) == 0) {
        throw InputError("it cuts sequences, and the training data has no tokens");
      }
    });
  }
}

std::shared_ptr<const Dataset> scored_data(const Evaluator& evaluator, BatchSize batch_size) {
  if (!evaluator.max_batches) return evaluator.data;
  if (const Benchmark* const benchmark = benchmark_of(evaluator);
      benchmark != nullptr && batch_size.in_tokens) {
    batch_size = benchmark->rows_at_once();
  }
  const Sampler in_order{evaluator.data, batch_size, /*shuffle=*/false, RandomKey(0)};
  DataPosition end;
  for (std::int64_t batch = 0; batch < *evaluator.max_batches && end.epoch == 0; ++batch) {
    end = in_order.plan(end).next;
  }
  return end.epoch == 0 ? first_samples(evaluator.data, end.sample) : evaluator.data;
}

Time length_of_run(const TrainerSetup& setup, const Progress& progress, bool is_in_parts) {
  const Time& length = setup.train.max_duration;
  if (setup.train.max_duration.is_given || (progress.has_epochs && !is_in_parts)) return length;
  return Time::forever();
}

Progress initial_progress(const TrainerSetup& setup) {
  Progress progress{.max_duration = length_of_run(setup, {})};
  if (setup.train.iteration_length) {
    progress.epochs_per_iteration = setup.train.iteration_length->count();
  }
  if (!setup.has_training_data()) return progress;
  progress.batches_per_epoch = training_source(setup)->batches_per_epoch();
  if (progress.batches_per_epoch.value_or(1) < 1) {
    throw InputError("the batch source's batches_per_epoch() must be at least 1");
  }
  progress.has_tokens_of_data = !setup.batch_source;
  progress.has_epochs = progress.batches_per_epoch.has_value();
  progress.max_duration = length_of_run(setup, progress);
  if (!progress.has_epochs) check_times(setup, progress);
  if (!setup.train_data) return progress;

  BatchShape first{setup.train.batch_size};
  shape_batch(setup, progress, first);
  if (first.size != setup.train.batch_size || (first.size.in_tokens && first.max_length)) {
    progress.samples_per_epoch = setup.train_data->size();
  }
  return progress;
}

}  // namespace tactus::detail
