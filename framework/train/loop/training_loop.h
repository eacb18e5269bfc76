#pragma once

#include "train/run.h"

namespace tactus::detail {

/// Trains from wherever the run stands to its end.
void train(Run& run);

}  // namespace tactus::detail
