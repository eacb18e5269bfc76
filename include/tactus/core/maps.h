#pragma once

#include <functional>
#include <map>
#include <string>

namespace at {
class Tensor;
}

namespace tactus {

/// Tensors by name. Naming the type needs no LibTorch header; using it needs ATen/core/Tensor.h.
using TensorMap = std::map<std::string, at::Tensor, std::less<>>;

/// The contents of files, by file name.
using FileMap = std::map<std::string, std::string>;

}  // namespace tactus
