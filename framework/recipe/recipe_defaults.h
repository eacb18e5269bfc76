#pragma once

#include "tactus/config/options.h"

namespace tactus::detail {

/// The defaults that a recipe which was stored with a run was resolved with.
Defaults defaults_of_saved(const Value& saved);

/// The defaults to read a recipe with: those that `run.defaults` names, or else those of the
/// checkpoint that its run goes on from.
Defaults defaults_for(const Value& recipe);

}  // namespace tactus::detail
