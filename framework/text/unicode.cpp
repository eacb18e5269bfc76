#include "text/unicode.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

#include "core/strings.h"
#include "core/utf8.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

utf8proc_int32_t dash_as_hyphen(utf8proc_int32_t code, void* /*unused*/) {
  const bool is_dash = code >= 0x2010 && code <= 0x2014;
  return is_dash || code == 0x2212 ? '-' : code;
}

std::string respelt(std::string_view text, unsigned further_options) {
  if (text.empty()) return {};
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_IGNORE | further_options);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map_custom(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &bytes, options, dash_as_hyphen, nullptr);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size < 0) throw InputError(utf8proc_errmsg(size));
  return join(split_at_spaces(std::string(bytes, bytes + size)), " ");
}

}  // namespace

std::string plain_spelling(std::string_view text) { return respelt(text, 0); }

std::string caseless_spelling(std::string_view text) { return respelt(text, UTF8PROC_CASEFOLD); }

std::u32string lowered(std::string_view text) {
  check_utf8(text);
  std::u32string characters;
  for_each_character(text, [&](std::int32_t code, std::string_view /*bytes*/) {
    const utf8proc_category_t category = utf8proc_category(code);
    const bool is_space = (code >= '\t' && code <= '\r') ||
                          (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
    characters += is_space ? U' ' : static_cast<char32_t>(utf8proc_tolower(code));
  });
  return characters;
}

bool is_letter_or_digit(char32_t character) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
         (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO);
}

}  // namespace tactus::detail
