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
  ProtobufWriter& add(int field, std::int64_t content) {
    return put(field, kVarint, varint(content));
  }
  ProtobufWriter& add(int field, float content) { return put(field, kFixed32, bytes_of(content)); }
  ProtobufWriter& add(int field, double content) { return put(field, kFixed64, bytes_of(content)); }
  ProtobufWriter& add(int field, const std::string& content) {
    return put(field, kLengthDelimited, varint(content.size()) + content);
  }
  ProtobufWriter& add(int field, const ProtobufWriter& content) {
    return add(field, content.bytes_);
  }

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
