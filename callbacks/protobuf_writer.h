#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>

namespace tactus::detail {

static_assert(std::endian::native == std::endian::little);

template <class T>
std::string bytes_of(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

/// Writes a Protocol Buffers message, field by field. With libprotobuf for this, the engine would
/// need it and Abseil, in versions that agree with a user's LibTorch.
class ProtobufWriter {
 public:
  ProtobufWriter& add(int field, std::int64_t value) { return put(field, kVarint, varint(value)); }
  ProtobufWriter& add(int field, float value) { return put(field, kFixed32, bytes_of(value)); }
  ProtobufWriter& add(int field, double value) { return put(field, kFixed64, bytes_of(value)); }
  ProtobufWriter& add(int field, const std::string& value) {
    return put(field, kLengthDelimited, varint(value.size()) + value);
  }
  ProtobufWriter& add(int field, const ProtobufWriter& value) { return add(field, value.bytes_); }

  const std::string& serialized() const { return bytes_; }

 private:
  static constexpr int kVarint = 0;
  static constexpr int kFixed64 = 1;
  static constexpr int kLengthDelimited = 2;
  static constexpr int kFixed32 = 5;

  static std::string varint(std::uint64_t value) {
    std::string bytes;
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    return bytes + static_cast<char>(value);
  }

  ProtobufWriter& put(int field, int wire_type, const std::string& payload) {
    bytes_ += varint((field << 3) | wire_type) + payload;
    return *this;
  }

  std::string bytes_;
};

}  // namespace tactus::detail
