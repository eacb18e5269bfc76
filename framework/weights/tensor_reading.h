#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "formats/torch_file.h"

// Makes tensors of what the parsers in framework/formats find.
namespace tactus::detail {

at::ScalarType scalar_type_of(const ElementType& type);

/// Null for a type that no format holds.
const ElementType* element_type_of(at::ScalarType type);

at::Tensor empty_tensor(const TensorLayout& layout);

inline std::span<char> bytes_of(const at::Tensor& dense) {
  return {static_cast<char*>(dense.data_ptr()), dense.nbytes()};
}

/// Tensors that share a storage in the file also do so in memory, if one reader reads them.
class TorchTensorReader {
 public:
  explicit TorchTensorReader(TorchFile& file) : file_(file) {}

  /// `name` is for messages.
  at::Tensor read(const Pickled& tensor, std::string_view name);

 private:
  TorchFile& file_;
  std::map<std::string_view, at::Tensor> storages_;
};

}  // namespace tactus::detail
