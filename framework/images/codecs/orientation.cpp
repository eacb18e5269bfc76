#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <new>

#include "images/codecs/bitmap.h"

namespace tactus::detail {
namespace {

// From 1, which is upright, to 8. Viewers take EXIF that they cannot read for 1.
int orientation_in(std::string_view exif) {
  if (exif.empty()) return 1;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(exif.data()),
                      static_cast<unsigned>(exif.size()));
  const ExifEntry* const tag = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (tag == nullptr || tag->data == nullptr) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  std::uint32_t value = 1;
  if (tag->format == EXIF_FORMAT_SHORT && tag->size >= 2) value = exif_get_short(tag->data, order);
  if (tag->format == EXIF_FORMAT_LONG && tag->size >= 4) value = exif_get_long(tag->data, order);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

}  // namespace

Bitmap upright(Bitmap stored, std::string_view exif) {
  const int orientation = orientation_in(exif);
  if (orientation == 1) return stored;
  const bool swaps_axes = orientation >= 5;
  const auto is_among = [&](std::initializer_list<int> some) {
    return std::ranges::count(some, orientation) > 0;
  };
  const bool reverses_columns = is_among({2, 3, 7, 8});
  const bool reverses_rows = is_among({3, 4, 6, 7});

  Bitmap shown = stored;
  if (swaps_axes) std::swap(shown.height, shown.width);
  for (std::int64_t row = 0; row < stored.height; ++row) {
    const std::int64_t y = reverses_rows ? stored.height - 1 - row : row;
    for (std::int64_t column = 0; column < stored.width; ++column) {
      const std::int64_t x = reverses_columns ? stored.width - 1 - column : column;
      const std::int64_t place = swaps_axes ? (x * shown.width) + y : (y * shown.width) + x;
      std::copy_n(&stored.bytes[((row * stored.width) + column) * 3], 3, &shown.bytes[place * 3]);
    }
  }
  return shown;
}

}  // namespace tactus::detail
