#pragma once

// The modules that hold parameters. Nothing else reads those, so every product passes through them.
#include "tactus/nn/embedding.h"
#include "tactus/nn/linear.h"
#include "tactus/nn/norms.h"
