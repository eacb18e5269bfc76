#pragma once

#include "tactus/app/registry.h"
#include "tactus/config/value.h"

namespace tactus::detail {

/// Adds the registry's default saver to a recipe that has none from which a run can resume.
/// `--set callbacks.SAVER.key=...` changes that saver, and `enabled = false` does without it.
void add_default_saver(Value& recipe, const Registry& registry);

}  // namespace tactus::detail
