#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail::jinja {

struct Token {
  enum class Type : std::uint8_t { Text, Name, String, Number, Symbol, End };

  Type type;
  /// A string's has its escapes resolved. The delimiters of tags, such as `{%`, are symbols.
  std::string text;
  std::size_t offset;
};

/// Jinja reads every kind of line end as "\n", and drops the last one.
std::string normalise_lines(std::string_view source);

/// Drops comments, and the white space that `-`, `trim_blocks` and `lstrip_blocks` remove.
/// The last token is an End.
std::vector<Token> tokenize(std::string_view source);

}  // namespace tactus::detail::jinja
