#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tactus::detail {

/// Replaces `$NAME`, `${NAME}`, `${NAME:-fallback}` and a leading `~`; `$$` is a dollar sign.
/// A variable that is not set and has no fallback is an InputError.
std::filesystem::path expand_path(std::string_view text);
/// The text that expand_path turns into `path`.
std::string escape_path(const std::filesystem::path& path);

}  // namespace tactus::detail
