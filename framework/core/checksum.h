#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tactus::detail {

/// A running XXH3-64 hash. It detects damage, not tampering.
class Checksum {
 public:
  Checksum();

  Checksum& add(std::string_view bytes);
  /// 16 hexadecimal digits, as `xxhsum -H3` prints them.
  std::string hex() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

inline std::string checksum_of(std::string_view bytes) { return Checksum().add(bytes).hex(); }

}  // namespace tactus::detail
