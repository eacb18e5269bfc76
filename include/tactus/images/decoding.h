#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// An image is a uint8 tensor [3, height, width] of red, green and blue, on the CPU. Those made here
// have a pixel's three bytes side by side in memory.
namespace tactus::images {

/// A larger image is refused before it takes any memory. Pillow warns from here on.
inline constexpr std::int64_t kDefaultMaxPixels = 89'478'485;

/// Decodes a JPEG or a PNG, which it tells by its content, and turns it upright as its EXIF says.
/// What is damaged, cut short, too large or of another format is an InputError that begins with
/// `name`.
at::Tensor decode(std::string_view bytes, const std::string& name,
                  std::int64_t max_pixels = kDefaultMaxPixels);

at::Tensor read(const std::filesystem::path& file, std::int64_t max_pixels = kDefaultMaxPixels);

}  // namespace tactus::images
