#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

#include "tactus/images/preprocessing.h"

namespace tactus::images {

/// An image whose bytes lie as a Bitmap's do. The transforms loop over those themselves: on a small
/// image ATen's calls cost more than the work, and on a large one they would start threads in each
/// of the loader's.
class Pixels {
 public:
  /// It shares the image's memory if that lies so. What is no image is an Error.
  explicit Pixels(const at::Tensor& image);
  /// A new one, whose bytes are not set.
  explicit Pixels(Size size);

  const at::Tensor& tensor() const { return tensor_; }
  Size size() const { return size_; }
  std::span<std::uint8_t> bytes() const { return bytes_; }
  std::uint8_t* at(std::int64_t row, std::int64_t column) const {
    return bytes_.data() + (((row * size_.width) + column) * 3);
  }

 private:
  at::Tensor tensor_;
  Size size_;
  std::span<std::uint8_t> bytes_;
};

}  // namespace tactus::images
