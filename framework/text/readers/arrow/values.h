#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>

#include "text/readers/arrow_file.h"

namespace arrow {
class Array;
}

namespace tactus::detail {

/// One element of an array. A date or a decimal becomes text, and bytes that are no text become an
/// empty binary value. A string that is not UTF-8 is an InputError.
nlohmann::ordered_json json_at(const arrow::Array& array, std::int64_t index, ArrowValues form);

}  // namespace tactus::detail
