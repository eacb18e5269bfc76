#include "tasks/common/pixel_conversion.h"

#include <ATen/ATen.h>

#include "ops/gpu.h"

namespace tactus::tasks {

at::Tensor converted_pixels(const at::Tensor& pixels, const images::Preprocessing& from,
                            const images::Preprocessing& to) {
  const auto by_colour = [&](const std::array<double, 3>& values) {
    return ops::upload(at::tensor(at::ArrayRef(values)).to(at::kFloat), pixels.device())
        .view({3, 1, 1});
  };
  at::Tensor sized = pixels;
  if (images::Size{pixels.size(2), pixels.size(3)} != to.size) {
    sized = at::_upsample_bilinear2d_aa(pixels, {to.size.height, to.size.width}, false);
  }
  const at::Tensor bytes =
      ((sized * by_colour(from.std)) + by_colour(from.mean)) / from.rescale_factor;
  return ((bytes * to.rescale_factor) - by_colour(to.mean)) / by_colour(to.std);
}

}  // namespace tactus::tasks
