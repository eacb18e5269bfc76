#include "core/protobuf.h"

#include <google/protobuf/unknown_field_set.h>

#include <bit>

#include "core/byte_reader.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

ProtobufMessage::ProtobufMessage() : fields_(std::make_unique<UnknownFieldSet>()) {}

ProtobufMessage::ProtobufMessage(std::string_view bytes) : ProtobufMessage() {
  if (!fields_->ParseFromString(bytes)) throw Malformed("a message is damaged");
}

ProtobufMessage::~ProtobufMessage() = default;

std::uint64_t ProtobufMessage::number(int field, std::uint64_t fallback) const {
  for (int i = fields_->field_count() - 1; i >= 0; --i) {
    const UnknownField& each = fields_->field(i);
    if (each.number() != field) continue;
    if (each.type() == UnknownField::TYPE_VARINT) return each.varint();
    if (each.type() == UnknownField::TYPE_FIXED32) return each.fixed32();
  }
  return fallback;
}

std::string_view ProtobufMessage::bytes(int field) const {
  const std::vector<std::string_view> all = repeated(field);
  return all.empty() ? std::string_view() : all.back();
}

std::vector<std::string_view> ProtobufMessage::repeated(int field) const {
  std::vector<std::string_view> all;
  for (int i = 0; i < fields_->field_count(); ++i) {
    const UnknownField& each = fields_->field(i);
    if (each.number() == field && each.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
      all.push_back(each.length_delimited());
    }
  }
  return all;
}

ProtobufMessage& ProtobufMessage::add(int field, std::int64_t value) {
  fields_->AddVarint(field, value);
  return *this;
}

ProtobufMessage& ProtobufMessage::add(int field, float value) {
  fields_->AddFixed32(field, std::bit_cast<std::uint32_t>(value));
  return *this;
}

ProtobufMessage& ProtobufMessage::add(int field, double value) {
  fields_->AddFixed64(field, std::bit_cast<std::uint64_t>(value));
  return *this;
}

ProtobufMessage& ProtobufMessage::add(int field, const std::string& value) {
  fields_->AddLengthDelimited(field, value);
  return *this;
}

ProtobufMessage& ProtobufMessage::add(int field, const ProtobufMessage& value) {
  return add(field, value.serialized());
}

std::string ProtobufMessage::serialized() const {
  std::string message;
  if (!fields_->SerializeToString(&message)) throw Error("cannot serialize a protocol buffer");
  return message;
}

}  // namespace tactus::detail
