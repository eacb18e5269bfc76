#pragma once

#include "text/labels/labels.h"

namespace tactus::detail {

/// For labels that are about to become classes. It throws an InputError for those that may
/// well be a mistake, which `model.labels` overrules.
void check_labels(const std::vector<FoundLabel>& found, LabelKind kind);

}  // namespace tactus::detail
