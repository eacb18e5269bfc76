#pragma once

#include <cstdint>
#include <vector>

#include "tactus/data/dataset.h"

namespace tactus::detail {

/// How many of the first `samples`, or of their tokens, have each of the data's classes.
std::vector<std::int64_t> count_classes(const Dataset& data, std::int64_t samples);

/// Each sample's class. It is empty unless each has exactly one.
std::vector<std::int64_t> class_of_each(const Dataset& data);

}  // namespace tactus::detail
