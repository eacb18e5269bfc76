#include "tactus/images/decoding.h"

#include <ATen/ops/from_blob.h>

#include <memory>

#include "images/codecs/bitmap.h"
#include "tactus/core/files.h"

namespace tactus::images {

at::Tensor decode(std::string_view bytes, const std::string& name, std::int64_t max_pixels) {
  const auto bitmap =
      std::make_shared<detail::Bitmap>(detail::decode_bitmap(bytes, name, max_pixels));
  // The deleter owns the pixels.
  return at::from_blob(
      bitmap->bytes.data(), {3, bitmap->height, bitmap->width}, {1, bitmap->width * 3, 3},
      [bitmap](void* /*pixels*/) {}, at::TensorOptions(at::kByte));
}

at::Tensor read(const std::filesystem::path& file, std::int64_t max_pixels) {
  return decode(detail::read_file(file), file.string(), max_pixels);
}

}  // namespace tactus::images
