#include "core/utf8.h"

#include <simdutf.h>
// These macros need none of ICU's libraries.
#include <unicode/utf8.h>

#include <array>
#include <format>

#include "tactus/core/errors.h"

namespace tactus::detail {

std::size_t find_invalid_utf8(std::string_view text) {
  const simdutf::result found = simdutf::validate_utf8_with_errors(text.data(), text.size());
  return found.is_ok() ? std::string_view::npos : found.count;
}

void check_utf8(std::string_view text) {
  if (const std::size_t bad = find_invalid_utf8(text); bad != std::string_view::npos) {
    throw InputError(std::format("the text is not valid UTF-8 at byte {}", bad + 1));
  }
}

std::string repaired_utf8(std::string_view bytes) {
  std::string text;
  for_each_character(bytes, [&](std::int32_t code, std::string_view character) {
    text += code < 0 ? "\uFFFD" : character;
  });
  return text;
}

Character first_multibyte_character(std::string_view text) {
  Character first{};
  // ICU's macro narrows on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions)
  U8_NEXT(text, first.size, text.size(), first.code);
#pragma GCC diagnostic pop
  return first;
}

Character last_character(std::string_view text) {
  std::size_t start = text.size();
  U8_BACK_1_UNSAFE(text, start);
  return first_character(text.substr(start));
}

void append_character(std::int32_t code, std::string& text) {
  std::array<std::uint8_t, U8_MAX_LENGTH> bytes{};
  std::size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, code);
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

}  // namespace tactus::detail
