#pragma once

#include "tactus/train/run.h"

namespace tactus::detail {

/// Loads another program's checkpoint: its weights, and as `options` say Adam's state and the
/// clock.
LoadResult load_foreign(Run& run, const LoadOptions& options);

}  // namespace tactus::detail
