#pragma once

#include <filesystem>
#include <map>
#include <string>

// The files under share/tactus/templates, and writing what is made of them.
namespace tactus::detail {

std::filesystem::path template_path(const std::filesystem::path& name);

/// A template with each placeholder replaced by its text, which is not searched again.
std::string filled_template(const std::filesystem::path& file,
                            const std::map<std::string, std::string>& texts = {});

/// Writes files with these contents, and the folders on the way. If one of them exists, it writes
/// none and throws an InputError.
void write_new_files(const std::map<std::filesystem::path, std::string>& files);

}  // namespace tactus::detail
