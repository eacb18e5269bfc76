#pragma once

#include "formats/torch_file.h"
#include "weights/tensor_reading.h"

namespace tactus::detail {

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
