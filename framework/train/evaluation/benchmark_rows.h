#pragma once

#include "tactus/train/benchmark.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// The Benchmark whose rows, or some of them, are the evaluator's data. Null for any other data.
const Benchmark* benchmark_of(const Evaluator& evaluator);

/// The benchmark's own indices of the samples `begin` to `end` of such an evaluator.
std::vector<std::int64_t> benchmark_rows(const Evaluator& evaluator, std::int64_t begin,
                                         std::int64_t end);

/// Throws an InputError if the evaluator is a benchmark that cannot be run on this model, or is
/// none and has rows to write.
void check_benchmark(const Evaluator& evaluator, const Model& model);

}  // namespace tactus::detail
