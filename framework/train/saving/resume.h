#pragma once

#include "tactus/train/run.h"

namespace tactus::detail {

/// Does what `run.resume` and [load] say: chooses a checkpoint, checks that the run may continue
/// from it, and loads it. It writes nothing, so a refusal leaves the folder as it was.
void start_or_resume(Run& run);

bool is_of_finished_run(const std::filesystem::path& checkpoint);

/// Finds, verifies and loads the checkpoint that `options.from` names.
LoadResult load_checkpoint(Run& run, const LoadOptions& options);

}  // namespace tactus::detail
