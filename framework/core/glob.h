#pragma once

#include <filesystem>
#include <vector>

namespace tactus::detail {

/// The files that the patterns name: each pattern's in sorted order, and no file twice. `*`, `?`
/// and `[a-z]` match within a name, `**` any depth of folders, and a folder stands for every file
/// under it. Wildcards pass over hidden entries. A pattern without a match is an InputError.
std::vector<std::filesystem::path> find_files(const std::vector<std::filesystem::path>& patterns);

}  // namespace tactus::detail
