#pragma once

#include "tactus/app/registry.h"

namespace tactus {

/// The framework's components, and the bundled models, algorithms and callbacks.
Registry standard_registry();

}  // namespace tactus
