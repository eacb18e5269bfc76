#pragma once

#include "tactus/app/registry.h"

namespace tactus::detail {

/// Writes each path that lies in a folder of the registry's `default_environment` with that
/// variable, so that a stored recipe does not depend on where Tactus is installed.
void make_paths_portable(Value& recipe, const Registry& registry);

}  // namespace tactus::detail
