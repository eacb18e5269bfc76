#pragma once

#include <filesystem>
#include <vector>

#include "tactus/config/value.h"

namespace tactus::detail {

/// Throws an InputError if writing this file would replace one of the inputs, a file of a model or
/// a checkpoint, or a file that a run keeps or trains on.
void check_replaceable(const std::filesystem::path& output,
                       const std::vector<std::filesystem::path>& inputs);

/// The files that a recipe's datasets read, as far as they exist.
std::vector<std::filesystem::path> data_files_of(const Value& recipe);

}  // namespace tactus::detail
