#pragma once

#include <utf8proc.h>

#include <string_view>

#include "core/strings.h"
#include "core/utf8.h"

// White space in valid UTF-8.
namespace tactus::detail {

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
