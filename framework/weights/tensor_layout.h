#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// A type of element, and what each format calls it.
struct ElementType {
  std::string_view safetensors;
  std::string_view torch_storage;
  std::uint64_t tensorflow;
  std::int64_t size;
};

inline constexpr auto kElementTypes = std::to_array<ElementType>({
    {"F64", "DoubleStorage", 2, 8},
    {"F32", "FloatStorage", 1, 4},
    {"F16", "HalfStorage", 19, 2},
    {"BF16", "BFloat16Storage", 14, 2},
    {"I64", "LongStorage", 9, 8},
    {"I32", "IntStorage", 3, 4},
    {"I16", "ShortStorage", 5, 2},
    {"I8", "CharStorage", 6, 1},
    {"U8", "ByteStorage", 4, 1},
    {"BOOL", "BoolStorage", 10, 1},
});

/// Null if no type has that name.
template <class Name>
const ElementType* element_type(Name ElementType::* format,
                                const std::type_identity_t<Name>& name) {
  const auto* const found = std::ranges::find(kElementTypes, name, format);
  return found != kElementTypes.end() ? found : nullptr;
}

struct TensorLayout {
  /// One of kElementTypes.
  const ElementType* type = nullptr;
  std::vector<std::int64_t> shape;

  /// Throws Malformed for a shape that no tensor can have.
  std::int64_t byte_count() const;
};

}  // namespace tactus::detail
