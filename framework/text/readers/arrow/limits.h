#pragma once

#include <cstdint>

namespace arrow {
class Array;
}

// Parquet and Arrow pack repeated values so well that a file's size says little of a cell's.
namespace tactus::detail {

/// Throws an InputError if an element, with all that is nested in it, has too many values or too
/// much text. It takes no memory, so it comes before json_at().
void check_cell_size(const arrow::Array& array, std::int64_t index);

/// The most bytes that Arrow may hold at once to unpack a file of this size.
std::int64_t unpacking_allowance(std::int64_t file_bytes);

}  // namespace tactus::detail
