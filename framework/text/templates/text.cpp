#include "text/templates/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "core/strings.h"
#include "core/utf8.h"

namespace tactus::detail::jinja {
namespace {

bool is_separator(utf8proc_category_t category) {
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

std::string change_case(std::string_view text, std::int32_t (*change)(std::int32_t),
                        std::string_view special, std::string_view replacement) {
  std::string changed;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    const std::int32_t code = code_point(character);
    if (character == special) {
      changed += replacement;
    } else if (code < 0) {
      changed += character;
    } else {
      changed += encode_character(change(code));
    }
  }
  return changed;
}

}  // namespace

std::string_view take_character(std::string_view& text) {
  std::size_t size = 1;
  while (size < text.size() && !starts_character(text[size])) ++size;
  const std::string_view character = text.substr(0, size);
  text.remove_prefix(size);
  return character;
}

std::string_view last_character(std::string_view text) {
  std::size_t last = text.size() - 1;
  while (last > 0 && !starts_character(text[last])) --last;
  return text.substr(last);
}

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

std::int32_t code_point(std::string_view character) {
  return character.empty() ? -1 : detail::first_character(character).code;
}

std::string encode_character(std::int32_t code) {
  std::string character;
  append_character(code, character);
  return character;
}

bool is_space(std::string_view character) {
  const std::int32_t code = code_point(character);
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return code == 0x85 || is_separator(utf8proc_category(code));
}

bool is_printable(std::string_view character) {
  const std::int32_t code = code_point(character);
  if (code < 0x80) return code >= ' ' && code != 0x7F;
  const utf8proc_category_t category = utf8proc_category(code);
  return category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS;
}

std::string_view strip_left(std::string_view text) {
  for (std::string_view rest = text; !rest.empty() && is_space(take_character(rest));) text = rest;
  return text;
}

std::string_view strip_right(std::string_view text) {
  while (!text.empty() && is_space(last_character(text))) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

std::string upper_case(std::string_view text) {
  return change_case(text, utf8proc_toupper, "ß", "SS");
}

std::string lower_case(std::string_view text) {
  return change_case(text, utf8proc_tolower, "İ", "i\u0307");
}

std::size_t find_text(std::string_view text, std::string_view part, std::size_t from) {
  if (from + part.size() > text.size()) return std::string_view::npos;
  if (part.empty()) return from;
  const std::string_view rest = text.substr(from);
  const void* const found = memmem(rest.data(), rest.size(), part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

}  // namespace tactus::detail::jinja
