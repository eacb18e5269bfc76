#pragma once

#include "tactus/app/registry.h"
#include "tactus/config/value.h"

namespace tactus::detail {

/// Gives a `type` to each table of data that has none to inherit, if the names of all its files
/// show the same one. As plain text, the syntax of JSON or CSV would be learnt too.
void add_implied_data_types(Value& recipe);

/// Those of the recipe's task before it has read its keys, or the default ones if it is not
/// bundled.
SampleTraits traits_of_bundled_task(const Value& recipe, const Registry& registry);
/// Gives training data that names no type the only one that its task reads.
void add_data_type_of_task(Value& recipe, const Registry& registry);

}  // namespace tactus::detail
