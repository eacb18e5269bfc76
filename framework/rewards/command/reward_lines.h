#pragma once

#include <string_view>
#include <vector>

namespace tactus::detail {

/// Reads the JSON Lines that a command has printed. Anything but `count` rewards is an InputError,
/// which says what was printed.
std::vector<double> rewards_in_lines(std::string_view output, std::size_t count);

}  // namespace tactus::detail
