#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Python's view of UTF-8: characters, white space and letter case.
namespace tactus::detail::jinja {

/// Removes the first character of a text that is not empty, and returns it.
std::string_view take_character(std::string_view& text);
std::string_view last_character(std::string_view text);
std::size_t count_characters(std::string_view text);
/// Negative if the bytes are not valid.
std::int32_t code_point(std::string_view character);
std::string encode_character(std::int32_t code);

bool is_space(std::string_view character);
bool is_printable(std::string_view character);
std::string_view strip_left(std::string_view text);
std::string_view strip_right(std::string_view text);

std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);

/// As std::string_view::find, but in linear time whatever the texts.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from = 0);

}  // namespace tactus::detail::jinja
