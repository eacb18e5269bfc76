#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tactus/config/value.h"

namespace tactus::detail {

/// A dotted key may have this many parts, since the code that walks a tree recurses.
inline constexpr int kMostKeyParts = 16;

/// Parses a document. A syntax error is an InputError with its line and column.
Value parse_toml(std::string_view text, const std::filesystem::path& file);
Value read_toml(const std::filesystem::path& file);

/// Parses what follows `--set key=`. Text that is not TOML is a string, and `[a, b]` a list of
/// them, because the shell has usually eaten the quotes.
Value parse_flag_value(std::string_view text, const Location& where);

/// A table as a document, its members in order.
std::string to_toml(const Value& table);
/// A value as it would follow `key = `.
std::string to_inline_toml(const Value& value);

}  // namespace tactus::detail
