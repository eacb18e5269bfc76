#pragma once

#include <functional>
#include <optional>

#include "train/engine/run_context.h"

namespace tactus::detail {

/// Emits EVAL_START, scores an evaluator whose data is a Benchmark, logs its wrong answers and
/// writes its rows. Every process calls it, in an InferenceScope. Empty if `abandon` says yes.
///
/// The processes take whole batches in turn, so that a row is computed beside the same others, and
/// is rounded alike, however many processes there are.
std::optional<Evaluation> run_benchmark(RunContext& run, const Evaluator& evaluator,
                                        const std::function<bool()>& abandon);

}  // namespace tactus::detail
