#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// The classes in a cell: between separators, by default commas, or numbers between spaces. They
/// may be in quotes, and in a list, a tuple or a set as Python, R or a database prints it. A cell
/// that could be read in another way too is an InputError, without its place.
std::vector<std::string> classes_in_cell(std::string_view cell, std::optional<char> separator = {});

}  // namespace tactus::detail
