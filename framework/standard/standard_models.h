#pragma once

#include "tactus/app/registry.h"

namespace tactus::detail {

/// The bundled tasks and families.
void add_standard_models(Registry& registry);

}  // namespace tactus::detail
