#include "formats/protobuf.h"

#include "core/byte_reader.h"

namespace tactus::detail {

ProtobufMessage::ProtobufMessage(std::string_view bytes) {
  enum WireType : std::uint8_t { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };
  constexpr std::size_t kMostFields = 4'000'000;
  for (ByteReader reader(bytes); !reader.rest().empty();) {
    if (fields_.size() == kMostFields) throw Malformed("a message has too many fields");
    const std::uint64_t tag = reader.varint();
    Field& field = fields_.emplace_back(Field{tag >> 3});
    switch (tag & 7) {
      case Varint:
        field.number = reader.varint();
        break;
      case Fixed64:
        field.number = reader.number<std::uint64_t>();
        break;
      case Sized:
        field.bytes = reader.take(reader.varint());
        break;
      case Fixed32:
        field.number = reader.number<std::uint32_t>();
        break;
      default:
        throw Malformed("a message has a field of an unknown kind");
    }
  }
}

std::uint64_t ProtobufMessage::number(std::uint64_t field, std::uint64_t fallback) const {
  for (const Field& each : fields_) {
    if (each.id == field) fallback = each.number;
  }
  return fallback;
}

std::string_view ProtobufMessage::bytes(std::uint64_t field) const {
  const std::vector<std::string_view> all = repeated(field);
  return all.empty() ? std::string_view() : all.back();
}

std::vector<std::string_view> ProtobufMessage::repeated(std::uint64_t field) const {
  std::vector<std::string_view> all;
  for (const Field& each : fields_) {
    if (each.id == field) all.push_back(each.bytes);
  }
  return all;
}

}  // namespace tactus::detail
