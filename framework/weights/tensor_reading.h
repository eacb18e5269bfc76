#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "weights/tensor_layout.h"

// Makes tensors of what the parsers of files find.
namespace tactus::detail {

at::ScalarType scalar_type_of(const ElementType& type);

/// Null for a type that no format holds.
const ElementType* element_type_of(at::ScalarType type);

at::Tensor empty_tensor(const TensorLayout& layout);

inline std::span<char> bytes_of(const at::Tensor& dense) {
  return {static_cast<char*>(dense.data_ptr()), dense.nbytes()};
}

}  // namespace tactus::detail
