#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace tactus::detail {

/// The per_sample tensor by which a dataset says that it has made its images small itself.
inline constexpr const char* kImageScale = "image_scale";

/// An image's height or width at a BatchShape::image_scale. It moves in steps that suit a ViT's
/// patches and a ResNet's strides: of 16 pixels from a side of 128 on, and of 4 for one of 32.
inline std::int64_t scaled_side(std::int64_t side, double scale) {
  if (scale == 1) return side;
  const auto step = std::bit_floor(std::clamp<std::uint64_t>(side / 8, 1, 16));
  const double steps = static_cast<double>(side) * scale / static_cast<double>(step);
  const std::int64_t scaled = std::max(1LL, std::llround(steps)) * static_cast<std::int64_t>(step);
  return scale < 1 ? std::min(scaled, side) : scaled;
}

}  // namespace tactus::detail
