#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace tactus::detail {

using LineVisitor = std::function<void(std::string_view line)>;

/// Streams a file's lines as UTF-8, without their endings. It reads UTF-8 and, given a byte-order
/// mark, UTF-16; lines end in LF, CRLF or CR. Anything else is an InputError with line and column.
void for_each_line(const std::filesystem::path& path, const LineVisitor& visit);

/// The same lines as one string, each ended by LF.
std::string read_text(const std::filesystem::path& path);

/// The offset of the first byte that is not valid UTF-8, or npos.
std::size_t find_invalid_utf8(std::string_view text);

}  // namespace tactus::detail
