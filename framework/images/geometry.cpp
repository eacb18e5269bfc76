#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/_upsample_nearest_exact2d.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "images/pixels.h"
#include "tactus/images/transforms.h"

namespace tactus::images {
namespace {

struct Point {
  double x;
  double y;
};

// `source_of` says where in the image a point of the result comes from.
template <class SourceOf>
at::Tensor warp(const at::Tensor& image, const SourceOf& source_of) {
  const Pixels from(image);
  const Pixels to(from.size());
  const auto [height, width] = from.size();
  std::ranges::fill(to.bytes(), 0);
  for (std::int64_t row = 0; row < height; ++row) {
    for (std::int64_t column = 0; column < width; ++column) {
      const auto [x, y] =
          source_of(Point{static_cast<double>(column) + 0.5, static_cast<double>(row) + 0.5});
      if (x >= 0 && y >= 0 && x < static_cast<double>(width) && y < static_cast<double>(height)) {
        std::copy_n(from.at(static_cast<std::int64_t>(y), static_cast<std::int64_t>(x)), 3,
                    to.at(row, column));
      }
    }
  }
  return to.tensor();
}

at::Tensor resize_shortest_edge(const at::Tensor& image, std::int64_t edge,
                                Interpolation interpolation) {
  // Only the centre will be kept, and all of a thin strip would grow to any size.
  constexpr std::int64_t kMostElongation = 64;
  const Size whole = size_of(image);
  const std::int64_t shortest = std::min(whole.height, whole.width);
  const Size kept = {std::min(whole.height, shortest * kMostElongation),
                     std::min(whole.width, shortest * kMostElongation)};
  return resize(center_crop(image, kept),
                {edge * kept.height / shortest, edge * kept.width / shortest}, interpolation);
}

}  // namespace

at::Tensor resize(const at::Tensor& image, Size size, Interpolation interpolation) {
  const Pixels from(image);
  if (from.size() == size) return from.tensor();
  // With these strides ATen takes its vector kernels, and keeps the layout.
  const at::Tensor batch = from.tensor().permute({1, 2, 0}).unsqueeze(0).permute({0, 3, 1, 2});
  const std::array sides = {size.height, size.width};
  if (interpolation == Interpolation::Nearest) {
    return at::_upsample_nearest_exact2d(batch, sides)[0];
  }
  if (interpolation == Interpolation::Bilinear) {
    return at::_upsample_bilinear2d_aa(batch, sides, /*align_corners=*/false)[0];
  }
  return at::_upsample_bicubic2d_aa(batch, sides, /*align_corners=*/false)[0];
}

at::Tensor crop(const at::Tensor& image, std::int64_t top, std::int64_t left, Size size) {
  const Pixels from(image);
  if (top == 0 && left == 0 && size == from.size()) return from.tensor();
  const Pixels to(size);
  std::ranges::fill(to.bytes(), 0);
  const std::int64_t first = std::max<std::int64_t>(left, 0);
  const std::int64_t columns = std::min(left + size.width, from.size().width) - first;
  const std::int64_t bottom = std::min(top + size.height, from.size().height);
  for (std::int64_t row = std::max<std::int64_t>(top, 0); columns > 0 && row < bottom; ++row) {
    std::copy_n(from.at(row, first), columns * 3, to.at(row - top, first - left));
  }
  return to.tensor();
}

at::Tensor center_crop(const at::Tensor& image, Size size) {
  const auto [height, width] = size_of(image);
  return crop(image, (height - size.height) / 2, (width - size.width) / 2, size);
}

at::Tensor horizontal_flip(const at::Tensor& image) {
  const Pixels from(image);
  const Pixels to(from.size());
  const auto [height, width] = from.size();
  for (std::int64_t row = 0; row < height; ++row) {
    const std::uint8_t* const source = from.at(row, 0);
    std::uint8_t* const target = to.at(row, 0);
    for (std::int64_t column = 0; column < width; ++column) {
      std::copy_n(source + ((width - 1 - column) * 3), 3, target + (column * 3));
    }
  }
  return to.tensor();
}

at::Tensor rotate(const at::Tensor& image, double degrees) {
  const Size size = size_of(image);
  const Point centre = {static_cast<double>(size.width) / 2, static_cast<double>(size.height) / 2};
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  return warp(image, [=](Point point) {
    const double x = point.x - centre.x;
    const double y = point.y - centre.y;
    return Point{centre.x + (cosine * x) - (sine * y), centre.y + (sine * x) + (cosine * y)};
  });
}

at::Tensor shear(const at::Tensor& image, double along_x, double along_y) {
  return warp(image, [=](Point point) {
    const double y = point.y + (along_y * point.x);
    return Point{point.x + (along_x * y), y};
  });
}

at::Tensor fit(const at::Tensor& image, const Preprocessing& preprocessing) {
  const Interpolation interpolation = preprocessing.interpolation;
  const at::Tensor resized =
      preprocessing.shortest_edge
          ? resize_shortest_edge(image, *preprocessing.shortest_edge, interpolation)
          : resize(image, preprocessing.size_before_crop.value_or(preprocessing.size),
                   interpolation);
  return center_crop(resized, preprocessing.size);
}

}  // namespace tactus::images
