#pragma once

#include "tactus/data/labels.h"

namespace tactus::detail {

/// For labels that are about to become classes. It throws an InputError for those that are surely
/// a mistake, and warns of those that may be.
void check_labels(const std::vector<FoundLabel>& found);

}  // namespace tactus::detail
