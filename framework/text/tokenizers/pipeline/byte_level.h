#pragma once

#include <optional>
#include <string>
#include <string_view>

// GPT-2's spelling of any bytes as visible characters, in which a space is "Ġ".
namespace tactus::detail {

void append_byte_level(std::string_view bytes, std::string& spelling);

/// The bytes of such a spelling, or nothing if it has a character that stands for no byte.
std::optional<std::string> from_byte_level(std::string_view spelling);

/// The token that stands for one byte in a vocabulary with "byte fallback", such as "<0x0A>".
std::string byte_token(unsigned char byte);
/// The byte that such a token stands for, or nothing for any other token.
std::optional<char> byte_in_token(const std::string& token);

}  // namespace tactus::detail
