#include <turbojpeg.h>

#include <algorithm>
#include <format>
#include <memory>
#include <new>

#include "images/codecs/bitmap.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

class JpegReader {
 public:
  explicit JpegReader(std::string_view file) : file_(file) {
    // Each scan passes over the whole image, and a small file can hold very many.
    constexpr int kMostScans = 100;
    if (!handle_) throw std::bad_alloc();
    tj3Set(handle_.get(), TJPARAM_SCANLIMIT, kMostScans);
    check(tj3DecompressHeader(handle_.get(), bytes(), file_.size()));
  }

  int get(TJPARAM parameter) const { return tj3Get(handle_.get(), parameter); }

  void read(std::vector<std::uint8_t>& pixels, TJPF format) const {
    check(tj3Decompress8(handle_.get(), bytes(), file_.size(), pixels.data(), 0, format));
  }

 private:
  const unsigned char* bytes() const {
    return reinterpret_cast<const unsigned char*>(file_.data());
  }

  // Cameras and editors write such files, and all of the picture is there.
  static bool is_harmless(std::string_view warning) {
    return std::ranges::any_of(
        std::initializer_list<std::string_view>{"extraneous bytes", "unknown JFIF revision",
                                                "Invalid SOS parameters", "bad ICC marker",
                                                "Unknown Adobe color transform"},
        [&](std::string_view known) { return warning.find(known) != std::string_view::npos; });
  }

  bool last_scan_ends() const {
    return file_.find("\xFF\xD9", file_.rfind("\xFF\xDA")) != std::string_view::npos;
  }

  // To the library, a file that is cut short is only worth a warning. It tells of the first alone.
  void check(int status) const {
    if (status == 0) return;
    std::string_view cause = tj3GetErrorStr(handle_.get());
    if (tj3GetErrorCode(handle_.get()) == TJERR_WARNING && is_harmless(cause)) {
      if (last_scan_ends()) return;
      cause = "Premature end of JPEG file";
    }
    throw InputError(std::format("the JPEG is damaged: {}", cause));
  }

  std::string_view file_;
  std::unique_ptr<void, void (*)(void*)> handle_{tj3Init(TJINIT_DECOMPRESS), tj3Destroy};
};

// Photoshop stores the inks inverted, and so does everyone since.
void read_inks(const JpegReader& reader, Bitmap& bitmap) {
  const std::int64_t pixels = bitmap.height * bitmap.width;
  std::vector<std::uint8_t> inks(pixels * 4);
  reader.read(inks, TJPF_CMYK);
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    const std::uint8_t* const ink = &inks[pixel * 4];
    for (int channel = 0; channel < 3; ++channel) {
      bitmap.bytes[(pixel * 3) + channel] =
          static_cast<std::uint8_t>(((ink[channel] * ink[3]) + 127) / 255);
    }
  }
}

}  // namespace

Bitmap decode_jpeg(std::string_view bytes, std::int64_t max_pixels) {
  const JpegReader reader(bytes);
  Bitmap bitmap =
      Bitmap::of_size(reader.get(TJPARAM_JPEGHEIGHT), reader.get(TJPARAM_JPEGWIDTH), max_pixels);
  if (const int bits = reader.get(TJPARAM_PRECISION); bits != 8) {
    throw InputError(std::format("a JPEG of {} bits is not read; convert it to PNG", bits));
  }
  const int colours = reader.get(TJPARAM_COLORSPACE);
  if (colours == TJCS_CMYK || colours == TJCS_YCCK) {
    read_inks(reader, bitmap);
  } else {
    reader.read(bitmap.bytes, TJPF_RGB);
  }
  return upright(std::move(bitmap), bytes);
}

}  // namespace tactus::detail
