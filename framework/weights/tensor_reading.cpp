#include "weights/tensor_reading.h"

#include <ATen/ops/empty.h>

namespace tactus::detail {
namespace {

// In the order of kElementTypes.
constexpr std::array kScalarTypes = {at::kDouble, at::kFloat, at::kHalf, at::kBFloat16, at::kLong,
                                     at::kInt,    at::kShort, at::kChar, at::kByte,     at::kBool};
static_assert(kScalarTypes.size() == kElementTypes.size());

}  // namespace

at::ScalarType scalar_type_of(const ElementType& type) {
  return kScalarTypes.at(&type - kElementTypes.data());
}

const ElementType* element_type_of(at::ScalarType type) {
  const auto* const found = std::ranges::find(kScalarTypes, type);
  return found != kScalarTypes.end() ? &kElementTypes.at(found - kScalarTypes.begin()) : nullptr;
}

at::Tensor empty_tensor(const TensorLayout& layout) {
  return at::empty(layout.shape, scalar_type_of(*layout.type));
}

}  // namespace tactus::detail
