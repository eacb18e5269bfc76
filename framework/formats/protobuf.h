#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// The fields of a Protocol Buffers message, by number. Tactus reads a dozen fields in all, and
/// the library would have to be of the very version that LibTorch was built with.
class ProtobufMessage {
 public:
  /// It points into `bytes`. Throws Malformed.
  explicit ProtobufMessage(std::string_view bytes);

  std::uint64_t number(std::uint64_t field, std::uint64_t fallback = 0) const;
  /// A string or a message; empty if it is absent.
  std::string_view bytes(std::uint64_t field) const;
  std::vector<std::string_view> repeated(std::uint64_t field) const;

 private:
  struct Field {
    std::uint64_t id;
    std::uint64_t number = 0;
    std::string_view bytes;
  };
  std::vector<Field> fields_;
};

}  // namespace tactus::detail
