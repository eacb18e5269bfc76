#include "train/attachments/image.h"

#include <ATen/ATen.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <format>

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

constexpr std::int64_t kMostTiles = 1024;
constexpr std::int64_t kLongestSide = 4096;
constexpr std::int64_t kTileGap = 2;

std::int64_t parts_needed(std::int64_t whole, std::int64_t part) {
  return (whole + part - 1) / part;
}

// [N, C, H, W]
at::Tensor as_image_batch(const std::string& key, const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  if (!tensor.is_floating_point() && type != at::kByte && type != at::kBool) {
    throw Error(std::format("the image \"{}\" must hold uint8, bool, or floats from 0 to 1, not {}",
                            key, c10::toString(type)));
  }
  at::Tensor batch = tensor.detach();
  while (batch.dim() == 2 || batch.dim() == 3) batch = batch.unsqueeze(0);
  if (batch.dim() == 4 && batch.size(1) <= 4 && batch.size(1) != 2) return batch;
  throw Error(std::format(
      "the image \"{}\" must be [H, W], [C, H, W] or [N, C, H, W] with 1, 3 or 4 channels, not {}",
      key, c10::str(tensor.sizes())));
}

at::Tensor as_pixel_bytes(const at::Tensor& pixels) {
  if (pixels.scalar_type() == at::kByte) return pixels.cpu();
  return pixels.to(at::kFloat).nan_to_num(0).clamp(0, 1).mul(255).round().to(at::kByte).cpu();
}

// [H, W, C] in bytes, about as many tiles wide as high. Too large a one keeps every nth pixel.
at::Tensor tiled(at::Tensor batch) {
  batch = batch.slice(0, 0, kMostTiles);
  const std::int64_t count = batch.size(0);
  const auto columns = static_cast<std::int64_t>(std::ceil(std::sqrt(count)));
  const std::int64_t rows = parts_needed(count, columns);
  const auto stride_for = [](std::int64_t side, std::int64_t tiles) {
    return parts_needed(side, ((kLongestSide + kTileGap) / tiles) - kTileGap);
  };
  const std::int64_t stride =
      std::max(stride_for(batch.size(2), rows), stride_for(batch.size(3), columns));
  const at::Tensor tiles =
      as_pixel_bytes(batch.slice(2, 0, {}, stride).slice(3, 0, {}, stride)).permute({0, 2, 3, 1});

  const std::int64_t height = tiles.size(1) + kTileGap;
  const std::int64_t width = tiles.size(2) + kTileGap;
  const at::Tensor grid = at::zeros(
      {(rows * height) - kTileGap, (columns * width) - kTileGap, tiles.size(3)}, at::kByte);
  for (std::int64_t i = 0; i < count; ++i) {
    grid.narrow(0, i / columns * height, tiles.size(1))
        .narrow(1, i % columns * width, tiles.size(2))
        .copy_(tiles[i]);
  }
  return grid;
}

std::string png_of(const at::Tensor& pixels) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.size(1)),
                  .height = static_cast<png_uint_32>(pixels.size(0)),
                  .format = PNG_FORMAT_GRAY,
                  .flags = PNG_IMAGE_FLAG_FAST};
  if (pixels.size(2) == 3) image.format = PNG_FORMAT_RGB;
  if (pixels.size(2) == 4) image.format = PNG_FORMAT_RGBA;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, /*convert_to_8_bit=*/0,
                                pixels.const_data_ptr(), /*row_stride=*/0,
                                /*colormap=*/nullptr) == 0) {
    throw Error(std::string("cannot encode a PNG: ") + static_cast<const char*>(image.message));
  }
  return bytes.substr(0, size);
}

}  // namespace

std::optional<LoggedImage> logged_image(const std::string& key, const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.numel() == 0) return std::nullopt;
  const at::Tensor grid = tiled(as_image_batch(key, tensor));
  return LoggedImage{grid.size(1), grid.size(0), grid.size(2), png_of(grid)};
}

}  // namespace tactus::detail
