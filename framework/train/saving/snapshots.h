#pragma once

#include <filesystem>

#include "train/step/stepper.h"

// From the files of a checkpoint back to a run.
namespace tactus::detail {

/// A checkpoint's state.json.
nlohmann::json read_saved_state(const std::filesystem::path& checkpoint);

/// Under the model's names, and perhaps lazily. A whole model takes an adapter merged.
TensorMap read_weights(const Model& model, const std::filesystem::path& checkpoint);

/// Loads the parts of a verified checkpoint that `options` asks for. If the weights do not fit,
/// nothing has been changed when it throws.
LoadResult restore(RunContext& run, Stepper& stepper, const std::filesystem::path& checkpoint,
                   const LoadOptions& options);

/// Throws an InputError about any mismatch if `strict`, and otherwise warns.
void check_fit(const WeightMismatch& mismatch, const std::filesystem::path& file, bool strict);

}  // namespace tactus::detail
