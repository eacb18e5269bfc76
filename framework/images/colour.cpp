#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "images/pixels.h"
#include "tactus/images/transforms.h"

// Where these round, they do so as torchvision does.
namespace tactus::images {
namespace {

/// What becomes of each byte.
using Curve = std::array<std::uint8_t, 256>;
using Histogram = std::array<std::int64_t, 256>;

std::uint8_t to_byte(float value) {
  return static_cast<std::uint8_t>(std::clamp(value, 0.F, 255.F));
}

std::uint8_t blend(float value, float base, double factor) {
  return to_byte(base + (static_cast<float>(factor) * (value - base)));
}

float grey_of(const std::uint8_t* pixel) {
  return to_byte((0.2989F * pixel[0]) + (0.587F * pixel[1]) + (0.114F * pixel[2]));
}

template <class Function>
Curve curve_of(const Function& function) {
  Curve curve = {};
  for (int byte = 0; byte < 256; ++byte) {
    curve[byte] = static_cast<std::uint8_t>(function(static_cast<std::uint8_t>(byte)));
  }
  return curve;
}

template <class Function>
at::Tensor map_pixels(const at::Tensor& image, const Function& function) {
  const Pixels from(image);
  const Pixels to(from.size());
  const std::span<const std::uint8_t> source = from.bytes();
  const std::span<std::uint8_t> target = to.bytes();
  for (std::size_t i = 0; i < source.size(); i += 3) function(&source[i], &target[i]);
  return to.tensor();
}

at::Tensor apply_curves(const at::Tensor& image, const std::array<Curve, 3>& curves) {
  return map_pixels(image, [&](const std::uint8_t* from, std::uint8_t* to) {
    for (int channel = 0; channel < 3; ++channel) to[channel] = curves[channel][from[channel]];
  });
}

template <class Function>
at::Tensor map_bytes(const at::Tensor& image, const Function& function) {
  const Curve curve = curve_of(function);
  return apply_curves(image, {curve, curve, curve});
}

at::Tensor map_by_histogram(const at::Tensor& image, Curve (*curve_for)(const Histogram&)) {
  const Pixels pixels(image);
  const std::span<const std::uint8_t> bytes = pixels.bytes();
  std::array<Histogram, 3> counts = {};
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    for (int channel = 0; channel < 3; ++channel) ++counts[channel][bytes[i + channel]];
  }
  return apply_curves(image, {curve_for(counts[0]), curve_for(counts[1]), curve_for(counts[2])});
}

std::pair<int, int> range_of(const Histogram& counts) {
  int lowest = 0;
  int highest = 255;
  while (counts[lowest] == 0) ++lowest;
  while (counts[highest] == 0) --highest;
  return {lowest, highest};
}

Curve stretching_curve(const Histogram& counts) {
  const auto [lowest, highest] = range_of(counts);
  if (lowest == highest) return curve_of(std::identity());
  return curve_of(
      [=](int byte) { return std::clamp((byte - lowest) * 255 / (highest - lowest), 0, 255); });
}

Curve equalizing_curve(const Histogram& counts) {
  const std::int64_t step =
      std::reduce(counts.begin(), counts.begin() + range_of(counts).second) / 255;
  if (step == 0) return curve_of(std::identity());
  Histogram below = {};
  std::exclusive_scan(counts.begin(), counts.end(), below.begin(), step / 2);
  return curve_of([&](int byte) { return std::min<std::int64_t>(below[byte] / step, 255); });
}

// `sixths` is the turn in sixths of the circle, from 0 to 6.
void turn_hue(const std::uint8_t* from, std::uint8_t* to, float sixths) {
  const float red = from[0];
  const float green = from[1];
  const float blue = from[2];
  const float value = std::max({red, green, blue});
  const float chroma = value - std::min({red, green, blue});
  const float scale = 1 / std::max(chroma, 1.F);
  float hue = 4 + ((red - green) * scale);
  if (value == green) hue = 2 + ((blue - red) * scale);
  if (value == red) hue = 6 + ((green - blue) * scale);
  for (int channel = 0; channel < 3; ++channel) {
    const float turned = hue + sixths + static_cast<float>(5 - (2 * channel));
    const float place = turned - static_cast<float>(6 * static_cast<int>(turned / 6));
    const float share = std::clamp(std::min(place, 4 - place), 0.F, 1.F);
    to[channel] = to_byte((value - (chroma * share)) * (255.999F / 255));
  }
}

}  // namespace

at::Tensor adjust_brightness(const at::Tensor& image, double factor) {
  return map_bytes(image, [=](float byte) { return blend(byte, 0, factor); });
}

at::Tensor adjust_contrast(const at::Tensor& image, double factor) {
  const Pixels pixels(image);
  const std::span<const std::uint8_t> bytes = pixels.bytes();
  double sum = 0;
  for (std::size_t i = 0; i < bytes.size(); i += 3) sum += grey_of(&bytes[i]);
  const auto mean = static_cast<float>(sum * 3 / static_cast<double>(bytes.size()));
  return map_bytes(image, [=](float byte) { return blend(byte, mean, factor); });
}

at::Tensor adjust_saturation(const at::Tensor& image, double factor) {
  return map_pixels(image, [=](const std::uint8_t* from, std::uint8_t* to) {
    const float grey = grey_of(from);
    for (int channel = 0; channel < 3; ++channel) to[channel] = blend(from[channel], grey, factor);
  });
}

at::Tensor adjust_sharpness(const at::Tensor& image, double factor) {
  const Pixels from(image);
  const Pixels to(from.size());
  std::ranges::copy(from.bytes(), to.bytes().begin());
  const std::int64_t line = from.size().width * 3;
  for (std::int64_t row = 1; row + 1 < from.size().height; ++row) {
    const std::uint8_t* const source = from.at(row, 0);
    std::uint8_t* const target = to.at(row, 0);
    for (std::int64_t i = 3; i + 3 < line; ++i) {
      // The blur weighs a pixel five times, and each of its eight neighbours once.
      int sum = 4 * source[i];
      for (const std::int64_t at : {i - line, i, i + line}) {
        sum += source[at - 3] + source[at] + source[at + 3];
      }
      const int blurred = (sum + 6) / 13;
      target[i] = blend(source[i], static_cast<float>(blurred), factor);
    }
  }
  return to.tensor();
}

at::Tensor adjust_hue(const at::Tensor& image, double shift) {
  const auto sixths = static_cast<float>(6 * (shift - std::floor(shift)));
  return map_pixels(
      image, [=](const std::uint8_t* from, std::uint8_t* to) { turn_hue(from, to, sixths); });
}

at::Tensor posterize(const at::Tensor& image, std::int64_t bits) {
  const int kept = 0xFF00 >> std::clamp<std::int64_t>(bits, 0, 8);
  return map_bytes(image, [=](int byte) { return byte & kept; });
}

at::Tensor solarize(const at::Tensor& image, double threshold) {
  return map_bytes(image, [=](int byte) { return byte >= threshold ? 255 - byte : byte; });
}

at::Tensor autocontrast(const at::Tensor& image) {
  return map_by_histogram(image, stretching_curve);
}

at::Tensor equalize(const at::Tensor& image) { return map_by_histogram(image, equalizing_curve); }

}  // namespace tactus::images
