#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tactus/app/registry.h"

namespace tactus::detail {

/// The files of a new CMake project with one callback, by their paths in `folder`. The callback and
/// the library are named after the folder.
std::map<std::filesystem::path, std::string> plugin_project(const std::filesystem::path& folder,
                                                            const Registry& registry);

}  // namespace tactus::detail
