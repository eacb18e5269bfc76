#pragma once

#include <filesystem>
#include <vector>

namespace tactus::detail {

/// The files that the patterns name: each pattern's in sorted order, and no file twice. `*`, `?`
/// and `[a-z]` match within a name, `**` any depth of folders, and a folder stands for every file
/// under it. Hidden entries and run folders are passed over. A pattern without a match is an
/// InputError.
std::vector<std::filesystem::path> find_files(const std::vector<std::filesystem::path>& patterns);

/// The entries of one folder whose names match, in no order.
std::vector<std::filesystem::path> entries_matching(const std::filesystem::path& folder,
                                                    const char* pattern);

}  // namespace tactus::detail
