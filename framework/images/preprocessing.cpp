#include "tactus/images/preprocessing.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/supported_settings.h"
#include "core/unknown_keys.h"

namespace tactus::images {
namespace {

using nlohmann::json;

constexpr std::int64_t kLongestSide = 8192;
// From this size on, transformers' ConvNeXT processor squeezes an image and does not crop it.
constexpr std::int64_t kConvNextSqueezes = 384;
// Pillow's numbers, by Interpolation.
constexpr std::array kResampleCodes = {0, 2, 3};

json json_of(Size size) { return {{"height", size.height}, {"width", size.width}}; }

// What each processor of transformers does where its file is silent. Null for an unknown one.
json defaults_of(const std::string& processor) {
  json all = {{"do_rescale", true},
              {"rescale_factor", 1.0 / 255},
              {"do_normalize", true},
              {"image_mean", 0.5},
              {"image_std", 0.5},
              {"resample", 3},
              {"do_center_crop", false},
              {"default_to_square", true},
              {"size", 224}};
  if (processor == "ViT") {
    all["resample"] = 2;
  } else if (processor == "ConvNext") {
    all.update({{"size", 384}, {"crop_pct", 0.875}, {"default_to_square", false}});
  } else if (processor == "DeiT") {
    all.update({{"size", 256}, {"do_center_crop", true}, {"crop_size", 224}});
  } else if (processor == "Bit" || processor == "CLIP") {
    all.update({{"default_to_square", false},
                {"do_center_crop", true},
                {"crop_size", 224},
                {"image_mean", {0.48145466, 0.4578275, 0.40821073}},
                {"image_std", {0.26862954, 0.26130258, 0.27577711}}});
  } else {
    return nullptr;
  }
  return all;
}

class ProcessorFile {
 public:
  ProcessorFile(const json& stored, std::string origin, std::string_view model_type)
      : origin_(std::move(origin)), processor_(model_type == "resnet" ? "ConvNext" : "ViT") {
    for (const char* const key : {"feature_extractor_type", "image_processor_type"}) {
      const json name = detail::member(stored, key);
      if (name.is_null()) continue;
      const std::string text = name.is_string() ? name.get<std::string>() : "";
      processor_ = text.substr(0, std::min(text.find("Image"), text.find("Feature")));
      if (defaults_of(processor_).is_null()) detail::refuse_setting(stored, key, origin_);
    }
    settings_ = defaults_of(processor_);
    for (const auto& [key, value] : stored.items()) {
      if (!value.is_null()) settings_[key] = value;
    }
    check_keys();
  }

  Preprocessing read() const {
    Preprocessing result;
    read_sizes(result);
    const auto* const code = std::ranges::find_if(
        kResampleCodes, [&](int each) { return settings_.at("resample") == each; });
    if (code == kResampleCodes.end()) refuse("resample");
    result.interpolation = static_cast<Interpolation>(code - kResampleCodes.begin());
    result.rescale_factor = flag("do_rescale") ? positive("rescale_factor") : 1;
    result.mean = flag("do_normalize") ? by_channel("image_mean") : std::array{0.0, 0.0, 0.0};
    result.std = flag("do_normalize") ? by_channel("image_std") : std::array{1.0, 1.0, 1.0};
    if (std::ranges::min(result.std) <= 0) refuse("image_std");
    return result;
  }

 private:
  [[noreturn]] void refuse(const std::string& key) const {
    detail::refuse_setting(settings_, key, origin_);
  }

  void check_keys() const {
    detail::refuse_unknown_keys(
        settings_,
        {"do_resize", "size", "default_to_square", "resample", "do_center_crop", "crop_size",
         "crop_pct", "do_rescale", "rescale_factor", "do_normalize", "image_mean", "image_std",
         "do_pad", "data_format", "feature_extractor_type", "image_processor_type",
         // These change nothing here.
         "do_convert_rgb", "processor_class", "return_tensors", "device", "disable_grouping",
         "input_data_format", "transformers_version"},
        origin_);
    // A batch needs images of one size.
    detail::expect_settings(
        settings_, {{"do_resize", true}, {"do_pad", false}, {"data_format", "channels_first"}},
        origin_);
  }

  bool flag(const std::string& key) const {
    if (!settings_.at(key).is_boolean()) refuse(key);
    return settings_.at(key);
  }

  double positive(const std::string& key) const {
    if (!settings_.at(key).is_number() || settings_.at(key) <= 0) refuse(key);
    return settings_.at(key);
  }

  std::array<double, 3> by_channel(const std::string& key) const {
    const json& value = settings_.at(key);
    const json three = value.is_array() ? value : json{value, value, value};
    if (three.size() != 3 || !std::ranges::all_of(three, &json::is_number)) refuse(key);
    return three.get<std::array<double, 3>>();
  }

  std::int64_t side(const json& value, const std::string& key) const {
    if (!value.is_number_integer() || value < 1 || value > kLongestSide) refuse(key);
    return value;
  }

  Size size_at(const std::string& key) const {
    const json value = detail::member(settings_, key);
    if (value.is_number()) return {side(value, key), side(value, key)};
    if (value.size() != 2) refuse(key);
    if (value.is_array()) return {side(value[0], key), side(value[1], key)};
    return {side(detail::member(value, "height"), key), side(detail::member(value, "width"), key)};
  }

  std::optional<std::int64_t> shortest_edge() const {
    const json& size = settings_.at("size");
    if (size.is_number() && !flag("default_to_square")) return side(size, "size");
    if (size.size() != 1 || !size.contains("shortest_edge")) return {};
    return side(size.at("shortest_edge"), "size");
  }

  void read_sizes(Preprocessing& result) const {
    const std::optional<std::int64_t> edge = shortest_edge();
    if (processor_ == "ConvNext") {
      if (!edge) refuse("size");
      if (flag("do_center_crop")) refuse("do_center_crop");
      result.size = {*edge, *edge};
      if (*edge >= kConvNextSqueezes) return;
      const double before = static_cast<double>(*edge) / positive("crop_pct");
      if (before < 1 || before > kLongestSide) refuse("crop_pct");
      result.shortest_edge = static_cast<std::int64_t>(before);
    } else if (flag("do_center_crop")) {
      result.size = size_at("crop_size");
      result.shortest_edge = edge;
      if (!edge) result.size_before_crop = size_at("size");
    } else {
      if (edge) refuse("size");
      result.size = size_at("size");
    }
  }

  std::string origin_;
  std::string processor_;
  json settings_;
};

json sizes_of(const Preprocessing& preprocessing) {
  const Size size = preprocessing.size;
  const std::optional<std::int64_t> edge = preprocessing.shortest_edge;
  if (edge && size.height == size.width && size.height < kConvNextSqueezes) {
    // Its reader divides by the share and rounds down, which must give the edge again.
    const auto side = static_cast<double>(size.height);
    double share = side / static_cast<double>(*edge);
    if (side / share < static_cast<double>(*edge)) share = std::nextafter(share, 0);
    return {{"image_processor_type", "ConvNextImageProcessor"},
            {"size", {{"shortest_edge", size.height}}},
            {"crop_pct", share}};
  }
  if (!edge && !preprocessing.size_before_crop) {
    return {{"image_processor_type", "ViTImageProcessor"}, {"size", json_of(size)}};
  }
  return {{"image_processor_type", edge ? "BitImageProcessor" : "DeiTImageProcessor"},
          {"size", edge ? json{{"shortest_edge", *edge}}
                        : json_of(preprocessing.size_before_crop.value_or(size))},
          {"do_center_crop", true},
          {"crop_size", json_of(size)}};
}

}  // namespace

Preprocessing Preprocessing::square(std::int64_t side) { return {.size = {side, side}}; }

Preprocessing Preprocessing::from_json(const json& config, const std::string& origin,
                                       std::string_view model_type) {
  return ProcessorFile(config, origin, model_type).read();
}

json Preprocessing::to_json() const {
  json config = {{"do_resize", true},
                 {"resample", kResampleCodes.at(static_cast<std::size_t>(interpolation))},
                 {"do_rescale", true},
                 {"rescale_factor", rescale_factor},
                 {"do_normalize", true},
                 {"image_mean", mean},
                 {"image_std", std},
                 {"do_convert_rgb", true}};
  config.update(sizes_of(*this));
  return config;
}

Preprocessing Preprocessing::with_size(Size other) const {
  const auto scaled = [](std::int64_t side, std::int64_t now, std::int64_t before) {
    return std::max<std::int64_t>(1, side * now / before);
  };
  Preprocessing result = *this;
  result.size = other;
  if (shortest_edge) {
    result.shortest_edge = std::max(scaled(*shortest_edge, other.height, size.height),
                                    scaled(*shortest_edge, other.width, size.width));
  }
  if (size_before_crop) {
    result.size_before_crop = {scaled(size_before_crop->height, other.height, size.height),
                               scaled(size_before_crop->width, other.width, size.width)};
  }
  return result;
}

}  // namespace tactus::images
