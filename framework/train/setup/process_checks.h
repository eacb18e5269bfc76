#pragma once

#include "train/engine/run_context.h"

namespace tactus::detail {

/// Throws an InputError unless all processes have the same data, settings and clock.
void check_processes_match(const RunContext& run);

}  // namespace tactus::detail
