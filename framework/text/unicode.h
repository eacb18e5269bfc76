#pragma once

#include <string>
#include <string_view>

namespace tactus::detail {

/// One spelling for all texts that look alike: Unicode's NFKC, with no invisible characters, one
/// space between words, and a hyphen for a minus sign or a dash. The text must be valid UTF-8.
std::string plain_spelling(std::string_view text);

/// The same without letter case.
std::string caseless_spelling(std::string_view text);

/// Lowers each character, and makes each kind of white space a plain space.
std::u32string lowered(std::string_view text);
bool is_letter_or_digit(char32_t character);

}  // namespace tactus::detail
