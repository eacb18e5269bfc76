#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tactus::detail {

/// The offset of the first byte that is not valid UTF-8, or npos.
std::size_t find_invalid_utf8(std::string_view text);
/// Throws an InputError that gives that byte.
void check_utf8(std::string_view text);
/// With U+FFFD for each broken character, as Python and Rust decode it.
std::string repaired_utf8(std::string_view bytes);

struct Character {
  /// Negative if the bytes are a broken character.
  std::int32_t code;
  std::size_t size;
};

Character first_multibyte_character(std::string_view text);

/// The text must not be empty.
inline Character first_character(std::string_view text) {
  const unsigned char byte = text.front();
  return byte < 0x80 ? Character{byte, 1} : first_multibyte_character(text);
}

/// The text must be valid, and not empty.
Character last_character(std::string_view text);

/// The code must be valid.
void append_character(std::int32_t code, std::string& text);

/// Calls `visit(code, bytes)` for each character, broken or not.
template <class Visitor>
void for_each_character(std::string_view text, const Visitor& visit) {
  while (!text.empty()) {
    const auto [code, size] = first_character(text);
    visit(code, text.substr(0, size));
    text.remove_prefix(size);
  }
}

}  // namespace tactus::detail
