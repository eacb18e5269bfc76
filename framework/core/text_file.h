#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "core/utf8.h"

namespace tactus::detail {

using LineVisitor = std::function<void(std::string_view line)>;

/// Fills the buffer unless the bytes end first, and returns how many it gave.
using ByteSource = std::function<std::size_t(std::span<char> buffer)>;

/// `Refuse` takes lines of up to 64 MiB. `Cut` gives a line of over 1 MiB in pieces.
enum class LongLines : std::uint8_t { Refuse, Cut };

/// Streams a file's lines as UTF-8, without their endings. It reads UTF-8 and, given a byte-order
/// mark, UTF-16; lines end in LF, CRLF or CR. Anything else is an InputError with line and column.
void for_each_line(const std::filesystem::path& path, const LineVisitor& visit);
void for_each_line(const std::string& name, const ByteSource& source, const LineVisitor& visit,
                   LongLines long_lines = LongLines::Refuse);

/// The same text in pieces of about 1 MiB at most, with LF between its lines.
void for_each_piece(const std::string& name, const ByteSource& source, const LineVisitor& visit);

/// The same lines as one string, each ended by LF.
std::string read_text(const std::filesystem::path& path);

/// The same for the first bytes of a file. It ends early, with no error, where they are not text.
std::string readable_start(std::string_view bytes);

}  // namespace tactus::detail
