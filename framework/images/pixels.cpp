#include "images/pixels.h"

#include <ATen/ops/empty.h>

#include <format>

#include "tactus/core/errors.h"
#include "tactus/images/transforms.h"

namespace tactus::images {
namespace {

at::Tensor new_image(Size size) {
  if (size.height < 1 || size.width < 1) {
    throw Error(std::format("an image cannot be {} x {} pixels", size.width, size.height));
  }
  return at::empty({size.height, size.width, 3}, at::kByte).permute({2, 0, 1});
}

}  // namespace

Size size_of(const at::Tensor& image) {
  if (image.dim() != 3 || image.size(0) != 3 || image.numel() == 0 ||
      image.scalar_type() != at::kByte || !image.is_cpu()) {
    throw Error(c10::str("expected an image of bytes [3, height, width] on the CPU, got ",
                         image.toString(), " ", image.sizes()));
  }
  return {image.size(1), image.size(2)};
}

Pixels::Pixels(const at::Tensor& image) : tensor_(image), size_(size_of(image)) {
  if (image.stride(0) != 1 || image.stride(1) != size_.width * 3 || image.stride(2) != 3) {
    tensor_ = new_image(size_).copy_(image);
  }
  bytes_ = std::span(tensor_.data_ptr<std::uint8_t>(), tensor_.numel());
}

Pixels::Pixels(Size size) : Pixels(new_image(size)) {}

}  // namespace tactus::images
