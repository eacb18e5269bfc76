#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// SentencePiece's precompiled normalization rules, applied as Hugging Face's tokenizers does: to a
/// whole grapheme if it is short and has a rule, and otherwise to each of its characters.
class CharacterMap {
 public:
  /// The bytes are a trie's size, that trie as a double array, and the replacements as C strings.
  explicit CharacterMap(std::string_view base64);

  std::string operator()(std::string_view text) const;

 private:
  /// That of the shortest prefix that has a rule.
  std::optional<std::string_view> replacement_for(std::string_view text) const;
  std::uint32_t unit(std::size_t index) const;
  void append_grapheme(std::string_view grapheme, std::string& out) const;

  std::vector<std::uint32_t> units_;
  std::string replacements_;
};

}  // namespace tactus::detail
