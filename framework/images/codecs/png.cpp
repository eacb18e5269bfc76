#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <format>
#include <new>

#include "images/codecs/bitmap.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// Not libpng's simplified interface, which applies gamma where Pillow keeps the stored values.
class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, supply);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Bitmap read(std::int64_t max_pixels) {
    guarded([&] { png_read_info(png_, info_); });
    Bitmap bitmap = Bitmap::of_size(png_get_image_height(png_, info_),
                                    png_get_image_width(png_, info_), max_pixels);
    guarded([&] { read_rows(bitmap); });
    return bitmap;
  }

  std::string exif() const {
    png_uint_32 size = 0;
    png_bytep bytes = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &bytes) == 0) return {};
    return std::string("Exif\0\0", 6).append(bytes, bytes + size);
  }

 private:
  // libpng leaves by longjmp, so `calls` may hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): libpng has no other way
    if (setjmp(png_jmpbuf(png_)) != 0) {
      throw InputError(std::format("the PNG is damaged: {}", failure_.data()));
    }
    calls();
  }

  void read_rows(Bitmap& bitmap) {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    for (int pass = 0; pass < passes; ++pass) {
      for (std::int64_t row = 0; row < bitmap.height; ++row) {
        png_read_row(png_, &bitmap.bytes[row * bitmap.width * 3], nullptr);
      }
    }
    png_read_end(png_, info_);
  }

  static void supply(png_structp png, png_bytep out, std::size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it ends early");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), count));
  }

  [[noreturn]] static void fail(png_structp png, png_const_charp cause) {
    auto& failure = static_cast<PngReader*>(png_get_error_ptr(png))->failure_;
    std::snprintf(failure.data(), failure.size(), "%s", cause);
    png_longjmp(png, 1);
  }

  // Warnings are about chunks that do not make the pixels, such as a colour profile.
  static void ignore(png_structp /*png*/, png_const_charp /*warning*/) {}

  std::string_view rest_;
  std::array<char, 256> failure_ = {};
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore);
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

Bitmap decode_png(std::string_view bytes, std::int64_t max_pixels) {
  PngReader reader(bytes);
  Bitmap stored = reader.read(max_pixels);
  return upright(std::move(stored), reader.exif());
}

}  // namespace tactus::detail
