#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace tactus::detail {

static_assert(std::endian::native == std::endian::little);

/// What is wrong with some bytes. Whoever knows their file turns it into an InputError.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Takes bytes from the front of a buffer, and throws Malformed in place of passing its end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw Malformed("it ends early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// Little-endian.
  template <class Number>
  Number number() {
    std::array<char, sizeof(Number)> bytes{};
    take(bytes.size()).copy(bytes.data(), bytes.size());
    return std::bit_cast<Number>(bytes);
  }

  /// Seven bits in each byte, the lowest first.
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = number<std::uint8_t>();
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    throw Malformed("a number has more than 64 bits");
  }

 private:
  std::string_view rest_;
};

}  // namespace tactus::detail
