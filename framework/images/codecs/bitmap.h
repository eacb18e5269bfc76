#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The decoders. They need no LibTorch, so the fuzzer links them alone.
namespace tactus::detail {

/// Rows of pixels from the top, each pixel red, green and blue.
struct Bitmap {
  /// A black one. An InputError if it would have no pixels, or more than `max_pixels`.
  static Bitmap of_size(std::int64_t height, std::int64_t width, std::int64_t max_pixels);

  std::int64_t height = 0;
  std::int64_t width = 0;
  std::vector<std::uint8_t> bytes;
};

/// The format that the first bytes show, such as "JPEG", "PNG" or "WebP". Empty if none.
std::string_view image_format_of(std::string_view bytes);

/// As images::decode().
Bitmap decode_bitmap(std::string_view bytes, const std::string& name, std::int64_t max_pixels);

/// The errors of these two lack the file's name.
Bitmap decode_jpeg(std::string_view bytes, std::int64_t max_pixels);
Bitmap decode_png(std::string_view bytes, std::int64_t max_pixels);

/// Turns and mirrors as EXIF's orientation says. `exif` is a JPEG file, or begins with "Exif".
Bitmap upright(Bitmap stored, std::string_view exif);

}  // namespace tactus::detail
