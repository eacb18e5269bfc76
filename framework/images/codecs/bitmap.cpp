#include "images/codecs/bitmap.h"

#include <algorithm>
#include <array>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view format;
  std::size_t offset;
  std::string_view bytes;
};

constexpr std::array kSignatures = std::to_array<Signature>({
    {"JPEG", 0, "\xFF\xD8\xFF"},
    {"PNG", 0, "\x89PNG\r\n\x1A\n"},
    {"GIF", 0, "GIF87a"},
    {"GIF", 0, "GIF89a"},
    {"WebP", 8, "WEBPVP8"},
    {"TIFF", 0, "II*\0"sv},
    {"TIFF", 0, "MM\0*"sv},
    {"AVIF", 4, "ftypavif"},
    {"HEIF", 4, "ftyphei"},
    {"HEIF", 4, "ftypmif1"},
    {"JPEG 2000", 4, "jP  \r\n"},
    {"JPEG XL", 4, "JXL \r\n"},
    {"DICOM", 128, "DICM"},
});

Bitmap decode_by_content(std::string_view bytes, std::int64_t max_pixels) {
  const std::string_view format = image_format_of(bytes);
  if (format == "JPEG") return decode_jpeg(bytes, max_pixels);
  if (format == "PNG") return decode_png(bytes, max_pixels);
  if (bytes.empty()) throw InputError("the file is empty");
  if (format.empty()) throw InputError("it is neither a JPEG nor a PNG");
  throw InputError(std::format("{} is not read; convert it to JPEG or PNG", format));
}

}  // namespace

Bitmap Bitmap::of_size(std::int64_t height, std::int64_t width, std::int64_t max_pixels) {
  if (height < 1 || width < 1) throw InputError("the image has no pixels");
  if (height > max_pixels / width) {
    throw InputError(std::format("the image has {} x {} pixels, and max_pixels is {}",
                                 with_commas(width), with_commas(height), with_commas(max_pixels)));
  }
  return {height, width, std::vector<std::uint8_t>(height * width * 3)};
}

std::string_view image_format_of(std::string_view bytes) {
  for (const auto& [format, offset, start] : kSignatures) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(start)) return format;
  }
  // Its two letters alone might begin a text.
  return bytes.starts_with("BM") && bytes.find("\0\0\0\0"sv, 6) == 6 ? "BMP" : "";
}

Bitmap decode_bitmap(std::string_view bytes, const std::string& name, std::int64_t max_pixels) {
  try {
    return decode_by_content(bytes, max_pixels);
  } catch (const InputError& error) {
    throw InputError(std::format("{}: {}", name, error.what()));
  }
}

}  // namespace tactus::detail
