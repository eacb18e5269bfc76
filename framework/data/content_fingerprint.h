#pragma once

#include <optional>
#include <string>

#include "tactus/data/dataset.h"

namespace tactus::detail {

/// For a dataset whose fingerprint() is only its size: a digest of up to 1,024 of its samples.
/// There is none for any other dataset, nor for one that loads a sample differently each time.
std::optional<std::string> content_fingerprint(const Dataset& data);

}  // namespace tactus::detail
