#include "text/tokenizers/pipeline/byte_level.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>

#include "text/tokenizers/pipeline/characters.h"

namespace tactus::detail {
namespace {

// A byte that is visible in Latin-1 stands for itself. The others take the codes from 256 on.
constexpr std::array<std::int32_t, 256> kCodeOfByte = [] {
  std::array<std::int32_t, 256> codes{};
  for (std::int32_t byte = 0, spare = 256; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = is_visible ? byte : spare++;
  }
  return codes;
}();

}  // namespace

void append_byte_level(std::string_view bytes, std::string& spelling) {
  for (const unsigned char byte : bytes) {
    if (kCodeOfByte[byte] < 0x80) {
      spelling += static_cast<char>(byte);
    } else {
      append_character(kCodeOfByte[byte], spelling);
    }
  }
}

std::optional<std::string> from_byte_level(std::string_view spelling) {
  std::string bytes;
  while (!spelling.empty()) {
    const Character character = first_character(spelling);
    const auto* const found = std::ranges::find(kCodeOfByte, character.code);
    if (found == kCodeOfByte.end()) return {};
    bytes += static_cast<char>(found - kCodeOfByte.begin());
    spelling.remove_prefix(character.size);
  }
  return bytes;
}

std::string byte_token(unsigned char byte) { return std::format("<0x{:02X}>", byte); }

std::optional<char> byte_in_token(const std::string& token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return {};
  unsigned char byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return {};
  return static_cast<char>(byte);
}

}  // namespace tactus::detail
