#include "formats/protobuf.h"

#include <google/protobuf/unknown_field_set.h>

#include "core/byte_reader.h"

namespace tactus::detail {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

ProtobufMessage::ProtobufMessage(std::string_view bytes)
    : fields_(std::make_unique<UnknownFieldSet>()) {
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

}  // namespace tactus::detail
