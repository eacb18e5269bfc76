#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "tactus/images/preprocessing.h"

// These take an image as decoding.h describes it, and leave it as it is. They draw no randomness.
// One that has nothing to change may return the image itself.
namespace tactus::images {

Size size_of(const at::Tensor& image);

/// Antialiased, as Pillow resizes.
at::Tensor resize(const at::Tensor& image, Size size,
                  Interpolation interpolation = Interpolation::Bilinear);
/// What lies outside the image is black.
at::Tensor crop(const at::Tensor& image, std::int64_t top, std::int64_t left, Size size);
at::Tensor center_crop(const at::Tensor& image, Size size);
at::Tensor horizontal_flip(const at::Tensor& image);

/// A factor of 1 changes nothing, and 0 gives black, one grey, greys and a blur in turn.
at::Tensor adjust_brightness(const at::Tensor& image, double factor);
at::Tensor adjust_contrast(const at::Tensor& image, double factor);
at::Tensor adjust_saturation(const at::Tensor& image, double factor);
at::Tensor adjust_sharpness(const at::Tensor& image, double factor);
/// Turns the hue by a share of the circle, from -0.5 to 0.5.
at::Tensor adjust_hue(const at::Tensor& image, double shift);
/// Keeps the highest bits of each byte.
at::Tensor posterize(const at::Tensor& image, std::int64_t bits);
/// Inverts the bytes from the threshold up.
at::Tensor solarize(const at::Tensor& image, double threshold);
/// These stretch each channel to the whole range, evenly or by its histogram.
at::Tensor autocontrast(const at::Tensor& image);
at::Tensor equalize(const at::Tensor& image);

/// These take the nearest pixel, and fill with black. A rotation is anticlockwise about the centre,
/// and a shear is about the top left corner.
at::Tensor rotate(const at::Tensor& image, double degrees);
at::Tensor shear(const at::Tensor& image, double along_x, double along_y);

/// Resizes and crops, which leaves an image of `preprocessing.size`.
at::Tensor fit(const at::Tensor& image, const Preprocessing& preprocessing);
/// From bytes to the model's float32.
at::Tensor normalize(const at::Tensor& image, const Preprocessing& preprocessing);
/// The same into a tensor of the image's shape, such as one sample of a batch.
void normalize_into(const at::Tensor& result, const at::Tensor& image,
                    const Preprocessing& preprocessing);
/// Both: a sample's "pixel_values".
at::Tensor preprocess(const at::Tensor& image, const Preprocessing& preprocessing);

}  // namespace tactus::images
