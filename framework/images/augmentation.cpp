#include "tactus/images/augmentation.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/images/transforms.h"

namespace tactus::images {
namespace {

constexpr std::int64_t kHighestMagnitude = 30;

double uniform_in(double low, double high, RandomKey key) {
  return std::lerp(low, high, key.uniform());
}

at::Tensor random_part(const at::Tensor& image, RandomKey key, std::array<double, 2> scale,
                       std::array<double, 2> ratio) {
  constexpr int kAttempts = 10;
  const Size whole = size_of(image);
  const auto height = static_cast<double>(whole.height);
  const auto width = static_cast<double>(whole.width);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const RandomKey draw = key[attempt];
    const double area = height * width * uniform_in(scale[0], scale[1], draw[0]);
    const double aspect = std::exp(uniform_in(std::log(ratio[0]), std::log(ratio[1]), draw[1]));
    const Size part = {std::llround(std::sqrt(area / aspect)),
                       std::llround(std::sqrt(area * aspect))};
    if (part.height < 1 || part.height > whole.height) continue;
    if (part.width < 1 || part.width > whole.width) continue;
    return crop(image, draw[2].below(whole.height - part.height + 1),
                draw[3].below(whole.width - part.width + 1), part);
  }
  // The largest part in the centre whose ratio is allowed.
  return center_crop(image,
                     {std::clamp<std::int64_t>(std::llround(width / ratio[0]), 1, whole.height),
                      std::clamp<std::int64_t>(std::llround(height * ratio[1]), 1, whole.width)});
}

at::Tensor random_operation(const at::Tensor& image, RandomKey key, std::int64_t magnitude) {
  const double level = static_cast<double>(magnitude) / kHighestMagnitude;
  const double signed_level = key[1].below(2) == 0 ? level : -level;
  const double factor = 1 + (0.9 * signed_level);
  const Size size = size_of(image);
  const auto shift = [&](std::int64_t side) {
    return static_cast<std::int64_t>(150.0 / 331 * static_cast<double>(side) * signed_level);
  };
  // clang-format off
  switch (key[0].below(14)) {
    case 0:  return shear(image, 0.3 * signed_level, 0);
    case 1:  return shear(image, 0, 0.3 * signed_level);
    case 2:  return crop(image, 0, -shift(size.width), size);
    case 3:  return crop(image, -shift(size.height), 0, size);
    case 4:  return rotate(image, 30 * signed_level);
    case 5:  return adjust_brightness(image, factor);
    case 6:  return adjust_saturation(image, factor);
    case 7:  return adjust_contrast(image, factor);
    case 8:  return adjust_sharpness(image, factor);
    case 9:  return posterize(image, 8 - std::llround(4 * level));
    case 10: return solarize(image, 255 * (1 - level));
    case 11: return autocontrast(image);
    case 12: return equalize(image);
    default: return image;
  }
  // clang-format on
}

Option& add_range(OptionSet& options, std::string key, std::vector<double>& range,
                  std::string help) {
  return options.add(std::move(key), range, std::move(help)).above(0).check([&range] {
    if (range.size() != 2 || range[0] > range[1]) throw InputError("expected [lowest, highest]");
  });
}

void declare_jitter(OptionSet& options, ColorJitter& jitter) {
  for (const auto& [key, field] : {std::pair("brightness", &jitter.brightness),
                                   {"contrast", &jitter.contrast},
                                   {"saturation", &jitter.saturation}}) {
    options.add(key, *field, std::format("Training scales the {} by 1 ± up to this.", key))
        .at_least(0)
        .at_most(100);
  }
  options.add("hue", jitter.hue, "Training turns the hue by up to this share of the circle.")
      .at_least(0)
      .at_most(0.5);
}

void refuse_idle_keys(const Augmentation& given, Review& review) {
  const Augmentation usual;
  const bool is_resized = given.crop == Augmentation::Crop::Resized;
  constexpr std::string_view kNotResized = R"(it has no effect, since crop is not "resized")";
  if (!is_resized && given.crop_scale != usual.crop_scale) review.fail("crop_scale", kNotResized);
  if (!is_resized && given.crop_ratio != usual.crop_ratio) review.fail("crop_ratio", kNotResized);
  if (given.crop != Augmentation::Crop::Padded && given.crop_padding != usual.crop_padding) {
    review.fail("crop_padding", R"(it has no effect, since crop is not "padded")");
  }
  if (given.rand_augment == 0 && given.rand_augment_magnitude != usual.rand_augment_magnitude) {
    review.fail("rand_augment_magnitude", "it has no effect, since rand_augment is 0");
  }
}

}  // namespace

at::Tensor random_resized_crop(const at::Tensor& image, Size size, RandomKey key,
                               std::array<double, 2> scale, std::array<double, 2> ratio,
                               Interpolation interpolation) {
  return resize(random_part(image, key, scale, ratio), size, interpolation);
}

at::Tensor random_padded_crop(const at::Tensor& image, std::int64_t padding, RandomKey key) {
  const std::int64_t places = (2 * padding) + 1;
  return crop(image, key[0].below(places) - padding, key[1].below(places) - padding,
              size_of(image));
}

at::Tensor random_flip(const at::Tensor& image, RandomKey key, double probability) {
  return key[0].uniform() < probability ? horizontal_flip(image) : image;
}

at::Tensor color_jitter(const at::Tensor& image, const ColorJitter& jitter, RandomKey key) {
  const std::array amounts = {jitter.brightness, jitter.contrast, jitter.saturation, jitter.hue};
  constexpr std::array kAdjustments = {adjust_brightness, adjust_contrast, adjust_saturation};
  std::array<std::size_t, 4> order = {0, 1, 2, 3};
  std::ranges::sort(order, {}, [&](std::size_t change) { return key[0][change].bits(); });

  at::Tensor result = image;
  for (const std::size_t change : order) {
    const double amount = amounts.at(change);
    const RandomKey draw = key[1][change];
    if (amount == 0) continue;
    if (change < kAdjustments.size()) {
      result =
          kAdjustments.at(change)(result, uniform_in(std::max(0.0, 1 - amount), 1 + amount, draw));
    } else {
      result = adjust_hue(result, uniform_in(-amount, amount, draw));
    }
  }
  return result;
}

at::Tensor rand_augment(const at::Tensor& image, RandomKey key, std::int64_t operations,
                        std::int64_t magnitude) {
  at::Tensor result = image;
  for (std::int64_t i = 0; i < operations; ++i) {
    result = random_operation(result, key[i], magnitude);
  }
  return result;
}

void Augmentation::declare(OptionSet& options) {
  options.add_choice("crop", crop, {"none", "resized", "padded"},
                     "Training takes a random part and resizes it, or pads the image with black "
                     "and shifts it.");
  add_range(options, "crop_scale", crop_scale, "The range of a resized crop's share of the area.")
      .at_most(1);
  add_range(options, "crop_ratio", crop_ratio, "The range of its width over its height.")
      .at_most(100);
  options.add("crop_padding", crop_padding, "The most pixels by which a padded crop shifts.")
      .at_least(1)
      .at_most(1000);
  options.add("flip", flip, "Training mirrors half of the images, left to right.");
  options
      .add("rand_augment", rand_augment, "How many of RandAugment's operations training applies.")
      .at_least(0)
      .at_most(100);
  options.add("rand_augment_magnitude", rand_augment_magnitude, "How strong those are.")
      .at_least(0)
      .at_most(kHighestMagnitude);
  declare_jitter(options, jitter);
  options.review({"crop", "crop_scale", "crop_ratio", "crop_padding", "rand_augment",
                  "rand_augment_magnitude"},
                 [this](Review& review) { refuse_idle_keys(*this, review); });
}

at::Tensor Augmentation::apply(const at::Tensor& image, const Preprocessing& preprocessing,
                               RandomKey key) const {
  at::Tensor result =
      crop == Crop::Resized
          ? random_resized_crop(image, preprocessing.size, key[0],
                                {crop_scale.at(0), crop_scale.at(1)},
                                {crop_ratio.at(0), crop_ratio.at(1)}, preprocessing.interpolation)
          : fit(image, preprocessing);
  if (crop == Crop::Padded) result = random_padded_crop(result, crop_padding, key[0]);
  if (flip) result = random_flip(result, key[1]);
  result = images::rand_augment(result, key[2], rand_augment, rand_augment_magnitude);
  return color_jitter(result, jitter, key[3]);
}

}  // namespace tactus::images
