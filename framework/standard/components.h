#pragma once

#include "tactus/app/registry.h"

// The bundled components, by kind.
namespace tactus::detail {

void add_families(tasks::Families& all);
void add_algorithms(Catalog<Algorithm, AlgorithmBlueprint>& all);
void add_callbacks(Catalog<Callback>& all);

}  // namespace tactus::detail
