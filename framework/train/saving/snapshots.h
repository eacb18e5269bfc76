#pragma once

#include <filesystem>

#include "tactus/checkpoint/snapshot.h"
#include "tactus/train/step/stepper.h"

// A run as the files of a checkpoint, and back. docs/checkpoint-format.md describes them.
namespace tactus::detail {

/// What each process has a part of.
struct Shards {
  TensorMap optimizer;
  /// Its generators, and what its components store for each rank.
  TensorMap local_state;
};

/// Every process must call it. Rank 0 gets a copy of all parts, and the others nothing.
Shards gather_shards(const RunContext& run, const Stepper& stepper);
/// Without `shards`, it has the weights only.
Snapshot capture(const RunContext& run, const Stepper& stepper, std::optional<Shards> shards);

/// A checkpoint's state.json.
nlohmann::json read_saved_state(const std::filesystem::path& checkpoint);

/// Loads the parts of a verified checkpoint that `options` asks for. If the weights do not fit,
/// nothing has been changed when it throws.
LoadResult restore(RunContext& run, Stepper& stepper, const std::filesystem::path& checkpoint,
                   const LoadOptions& options);

/// Throws an InputError about any mismatch if `strict`, and otherwise warns.
void check_fit(const WeightMismatch& mismatch, const std::filesystem::path& file, bool strict);

}  // namespace tactus::detail
