#pragma once

#include <filesystem>

#include "tactus/checkpoint/snapshot.h"
#include "tactus/train/run.h"

// A run as the files of a checkpoint, and back. docs/checkpoint-format.md describes them.
namespace tactus::detail {

Snapshot capture(const Run& run, bool weights_only);

/// A checkpoint's state.json.
nlohmann::json read_saved_state(const std::filesystem::path& checkpoint);

/// Loads the parts of a verified checkpoint that `options` asks for. If the weights do not fit,
/// nothing has been changed when it throws.
LoadResult restore(Run& run, const std::filesystem::path& checkpoint, const LoadOptions& options);

}  // namespace tactus::detail
