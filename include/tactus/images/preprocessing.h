#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace tactus::images {

/// Where a Hugging Face folder keeps a model's Preprocessing.
inline constexpr const char* kPreprocessorFile = "preprocessor_config.json";

/// An image's sides in pixels.
struct Size {
  std::int64_t height = 0;
  std::int64_t width = 0;

  bool operator==(const Size&) const = default;
};

/// How an image is resampled when it is resized.
enum class Interpolation : std::uint8_t { Nearest, Bilinear, Bicubic };

/// How a model wants its images: resized, cropped in the centre, and normalised.
struct Preprocessing {
  /// Squeezes each image into a square, with ImageNet's mean and deviation.
  static Preprocessing square(std::int64_t side);
  /// Reads a preprocessor_config.json. `model_type` ("vit" or "resnet") says whose defaults hold if
  /// the file names no processor. What it cannot do is an InputError that begins with `origin`.
  static Preprocessing from_json(const nlohmann::json& config, const std::string& origin,
                                 std::string_view model_type);
  /// A preprocessor_config.json with which transformers makes the same pixels.
  nlohmann::json to_json() const;

  /// The same for a model that takes images of another size. A crop keeps its share of the image.
  Preprocessing with_size(Size other) const;

  bool operator==(const Preprocessing&) const = default;

  /// Of the images that the model gets.
  Size size = {224, 224};
  /// If one of these is set, an image is resized to it, and `size` is cut from its centre. The
  /// first keeps its proportions. Otherwise it is resized to `size`.
  std::optional<std::int64_t> shortest_edge;
  std::optional<Size> size_before_crop;
  Interpolation interpolation = Interpolation::Bilinear;
  /// A byte becomes (byte * rescale_factor - mean) / std.
  double rescale_factor = 1.0 / 255;
  std::array<double, 3> mean = {0.485, 0.456, 0.406};
  std::array<double, 3> std = {0.229, 0.224, 0.225};
};

}  // namespace tactus::images
