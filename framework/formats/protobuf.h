#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace google::protobuf {
class UnknownFieldSet;
}

namespace tactus::detail {

/// The fields of a Protocol Buffers message, by number. Tactus uses a few fields of two large
/// schemas, so it generates no code. That also keeps libprotobuf's headers from LibTorch's, which
/// in PyTorch's wheels come with those of another version.
class ProtobufMessage {
 public:
  /// Throws Malformed.
  explicit ProtobufMessage(std::string_view bytes);
  ProtobufMessage(const ProtobufMessage&) = delete;
  ProtobufMessage& operator=(const ProtobufMessage&) = delete;
  ~ProtobufMessage();

  /// An integer, or the bits of a float.
  std::uint64_t number(int field, std::uint64_t fallback = 0) const;
  /// A string or a message, which lives as long as this one. It is empty if it is absent.
  std::string_view bytes(int field) const;
  std::vector<std::string_view> repeated(int field) const;

 private:
  std::unique_ptr<google::protobuf::UnknownFieldSet> fields_;
};

}  // namespace tactus::detail
