#pragma once

#include <string>
#include <string_view>

namespace tactus::detail {

/// One spelling for all texts that look alike: Unicode's NFKC, with no invisible characters, one
/// space between words, and a hyphen for a minus sign or a dash. The text must be valid UTF-8.
std::string plain_spelling(std::string_view text);

/// The same without letter case.
std::string caseless_spelling(std::string_view text);

}  // namespace tactus::detail
