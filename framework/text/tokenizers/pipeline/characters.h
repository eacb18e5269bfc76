#pragma once

#include <utf8proc.h>

#include <array>
#include <string>
#include <string_view>

#include "core/strings.h"

// Steps through valid UTF-8.
namespace tactus::detail {

struct Character {
  std::int32_t code;
  std::size_t size;
};

/// The text must not be empty.
inline Character first_character(std::string_view text) {
  utf8proc_int32_t code = static_cast<unsigned char>(text.front());
  if (code < 0x80) return {code, 1};
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &code);
  return {code, static_cast<std::size_t>(size)};
}

inline Character last_character(std::string_view text) {
  std::size_t start = text.size() - 1;
  while (!starts_character(text[start])) --start;
  return first_character(text.substr(start));
}

inline void append_character(std::int32_t code, std::string& text) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(reinterpret_cast<const char*>(bytes.data()),
              utf8proc_encode_char(code, bytes.data()));
}

/// Unicode's property White_Space.
inline bool is_white_space(std::int32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  const utf8proc_category_t category = utf8proc_category(code);
  return code == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

inline std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_white_space(first_character(text).code)) {
    text.remove_prefix(first_character(text).size);
  }
  return text;
}

inline std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_white_space(last_character(text).code)) {
    text.remove_suffix(last_character(text).size);
  }
  return text;
}

}  // namespace tactus::detail
