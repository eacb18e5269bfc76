#pragma once

#include "train/engine/run_context.h"

// The components' part of a checkpoint.
namespace tactus::detail {

/// Adds what rank 0's components store for the whole run.
void capture_components(const RunContext& run, nlohmann::json& values, TensorMap& tensors);
void restore_components(RunContext& run, nlohmann::json values, const TensorMap& tensors);

/// What this process's components store for its rank alone, as tensors on the CPU.
TensorMap capture_rank_states(const RunContext& run);
void restore_rank_states(RunContext& run, const TensorMap& tensors, int saved_processes);

/// JSON has no infinity or NaN, so {"$float": "inf"} stands for one.
void encode_floats(nlohmann::json& value);
void decode_floats(nlohmann::json& value);

/// Those whose names begin with the prefix, without it.
TensorMap tensors_under(const TensorMap& tensors, const std::string& prefix);

}  // namespace tactus::detail
