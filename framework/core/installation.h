#pragma once

#include <filesystem>

// Where Tactus's own files are. They are found from the engine's library and never by a path that
// is compiled in, so an installation can be moved. A build folder has the same layout.
namespace tactus::detail {

/// The folder of the engine's library, and so of Tactus's others.
const std::filesystem::path& library_folder();

/// A file by its path under the prefix, such as "share/tactus/recipes". It may not exist.
std::filesystem::path installed_file(const std::filesystem::path& name);

}  // namespace tactus::detail
