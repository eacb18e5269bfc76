#include "text/tokenizers/pipeline/character_map.h"

#include <simdutf.h>

#include <cstring>

#include "core/utf8.h"
#include "tactus/core/errors.h"
#include "text/tokenizers/pipeline/characters.h"

namespace tactus::detail {
namespace {

[[noreturn]] void fail_damaged_map() { throw InputError("precompiled_charsmap is damaged"); }

std::string from_base64(std::string_view digits) {
  std::string bytes(digits.size(), '\0');
  const simdutf::result decoded =
      simdutf::base64_to_binary(digits.data(), digits.size(), bytes.data());
  if (decoded.is_err()) fail_damaged_map();
  bytes.resize(decoded.count);
  return bytes;
}

// The fields of a unit of the double array, as the library darts-clone packs them.
std::uint32_t label_of(std::uint32_t unit) { return unit & 0x800000FFU; }
bool has_leaf(std::uint32_t unit) { return (unit & 0x100U) != 0; }
std::uint32_t offset_of(std::uint32_t unit) {
  return (unit >> 10) << ((unit & 0x200U) != 0 ? 8 : 0);
}
std::uint32_t value_of(std::uint32_t unit) { return unit & 0x7FFFFFFFU; }

std::size_t first_grapheme_size(std::string_view text) {
  Character last = first_character(text);
  std::size_t size = last.size;
  for (utf8proc_int32_t state = 0; size < text.size(); size += last.size) {
    const Character next = first_character(text.substr(size));
    const bool are_ascii = last.code < 0x80 && next.code < 0x80 && last.code != '\r';
    if (are_ascii || utf8proc_grapheme_break_stateful(last.code, next.code, &state)) break;
    last = next;
  }
  return size;
}

}  // namespace

CharacterMap::CharacterMap(std::string_view base64) {
  const std::string bytes = from_base64(base64);
  std::uint32_t trie_size = 0;
  if (bytes.size() < sizeof(trie_size)) fail_damaged_map();
  std::memcpy(&trie_size, bytes.data(), sizeof(trie_size));
  if (trie_size < sizeof(std::uint32_t) || trie_size > bytes.size() - sizeof(trie_size)) {
    fail_damaged_map();
  }
  units_.resize(trie_size / sizeof(std::uint32_t));
  std::memcpy(units_.data(), bytes.data() + sizeof(trie_size),
              units_.size() * sizeof(std::uint32_t));
  replacements_ = bytes.substr(sizeof(trie_size) + trie_size);
  if (find_invalid_utf8(replacements_) != std::string::npos) fail_damaged_map();
}

std::uint32_t CharacterMap::unit(std::size_t index) const {
  if (index >= units_.size()) fail_damaged_map();
  return units_[index];
}

std::optional<std::string_view> CharacterMap::replacement_for(std::string_view text) const {
  std::size_t node = offset_of(unit(0));
  for (const unsigned char byte : text) {
    if (byte == 0) break;
    node ^= byte;
    const std::uint32_t reached = unit(node);
    if (label_of(reached) != byte) break;
    node ^= offset_of(reached);
    if (!has_leaf(reached)) continue;
    const std::size_t start = value_of(unit(node));
    if (start >= replacements_.size() || !starts_character(replacements_[start])) {
      fail_damaged_map();
    }
    return replacements_.c_str() + start;
  }
  return {};
}

void CharacterMap::append_grapheme(std::string_view grapheme, std::string& out) const {
  constexpr std::size_t kLongestWhole = 5;
  if (const auto whole =
          grapheme.size() <= kLongestWhole ? replacement_for(grapheme) : std::nullopt) {
    out += *whole;
    return;
  }
  while (!grapheme.empty()) {
    const std::string_view character = grapheme.substr(0, first_character(grapheme).size);
    out += replacement_for(character).value_or(character);
    grapheme.remove_prefix(character.size());
  }
}

std::string CharacterMap::operator()(std::string_view text) const {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const std::size_t size = first_grapheme_size(text);
    append_grapheme(text.substr(0, size), out);
    text.remove_prefix(size);
  }
  return out;
}

}  // namespace tactus::detail
