#include "weights/tensor_layout.h"

#include "core/byte_reader.h"

namespace tactus::detail {

std::int64_t TensorLayout::byte_count() const {
  constexpr std::size_t kMostDimensions = 32;
  if (shape.size() > kMostDimensions) throw Malformed("it has more than 32 dimensions");
  // An empty tensor still has strides, which its other extents must not overflow.
  std::int64_t bytes = type->size;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      throw Malformed("it has an impossible shape");
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

}  // namespace tactus::detail
