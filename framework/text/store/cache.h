#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

// What is made from the data once, and can be made again.
namespace tactus::detail {

/// `chosen`, or by default tokens/ in Tactus's cache.
std::filesystem::path cache_folder(const std::filesystem::path& chosen);

/// Text that changes when a file does. Small files count by their contents, and others by their
/// size and times.
std::string stamp_of(const std::vector<std::filesystem::path>& files);

/// Unless `try_open` returns true, has `make` write the file under another name, renames it and
/// tries again. Of several processes one makes it, and the others wait.
void open_or_make(const std::filesystem::path& file, const std::function<bool()>& try_open,
                  const std::function<void(const std::filesystem::path&)>& make);

}  // namespace tactus::detail
