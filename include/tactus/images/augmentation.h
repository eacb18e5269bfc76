#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/core/random.h"
#include "tactus/images/preprocessing.h"

// Random changes of an image, with the distributions of torchvision's. Each is a function of its
// key alone, so give each its own: key[0], key[1] and so on.
namespace tactus::images {

/// Resizes a random part, whose share of the area and whose width over height are in the ranges.
at::Tensor random_resized_crop(const at::Tensor& image, Size size, RandomKey key,
                               std::array<double, 2> scale = {0.08, 1},
                               std::array<double, 2> ratio = {3.0 / 4, 4.0 / 3},
                               Interpolation interpolation = Interpolation::Bilinear);

/// Pads each side with black, and cuts a part of the former size from that.
at::Tensor random_padded_crop(const at::Tensor& image, std::int64_t padding, RandomKey key);

at::Tensor random_flip(const at::Tensor& image, RandomKey key, double probability = 0.5);

/// How far from 1 each factor may be, and how far the hue may turn.
struct ColorJitter {
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;
};

/// Makes the four changes in a random order.
at::Tensor color_jitter(const at::Tensor& image, const ColorJitter& jitter, RandomKey key);

/// Applies operations that are drawn from RandAugment's fourteen, at a magnitude from 0 to 30.
at::Tensor rand_augment(const at::Tensor& image, RandomKey key, std::int64_t operations = 2,
                        std::int64_t magnitude = 9);

/// The usual chain of those, in the order of its fields. By default it changes nothing.
struct Augmentation {
  /// How a random part of an image is chosen.
  enum class Crop : std::uint8_t { None, Resized, Padded };

  Crop crop = Crop::None;
  std::vector<double> crop_scale = {0.08, 1};
  std::vector<double> crop_ratio = {3.0 / 4, 4.0 / 3};
  std::int64_t crop_padding = 4;
  bool flip = false;
  std::int64_t rand_augment = 0;
  std::int64_t rand_augment_magnitude = 9;
  ColorJitter jitter;

  void declare(OptionSet& options);

  /// What training uses in place of fit(). The result has `preprocessing.size`.
  at::Tensor apply(const at::Tensor& image, const Preprocessing& preprocessing,
                   RandomKey key) const;
};

}  // namespace tactus::images
