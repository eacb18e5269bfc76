#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace tactus::detail {

/// As find_files(), but a pattern may begin with s3://. Its files are then downloaded, and their
/// copies are named.
std::vector<std::filesystem::path> fetch_files(const std::vector<std::filesystem::path>& patterns);

/// Throws an InputError unless each pattern names a file. Nothing is downloaded.
void check_files_exist(const std::vector<std::filesystem::path>& patterns);

/// The files that a pattern names, by the rules of find_files(). An InputError if there are none.
Listing keys_matching(Storage& storage, const std::string& pattern);

}  // namespace tactus::detail
