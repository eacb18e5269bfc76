#include "recipe/image_data.h"

#include <algorithm>

#include "core/json.h"
#include "data/selected_samples.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

Option& add_channels(OptionSet& options, std::string key, std::vector<double>& values,
                     std::string help) {
  return options.add(std::move(key), values, std::move(help))
      .by_default("ImageNet's")
      .check([&values] {
        if (!values.empty() && values.size() != 3) {
          throw InputError("expected three numbers, for red, green and blue");
        }
      });
}

}  // namespace

void ImageData::declare(OptionSet& options) {
  options_.declare(options);
  options
      .add("size", size_,
           "For a model of no family: the side to which images are resized, or [height, width].")
      .at_least(1)
      .at_most(8192)
      .by_default("the model's")
      .check([this] {
        if (size_.size() > 2) throw InputError("expected one number, or [height, width]");
      });
  add_channels(options, "mean", mean_, "With `size`: what is taken from each channel, of 0 to 1.");
  add_channels(options, "std", std_, "With `size`: what each is then divided by.").above(0);
}

void ImageData::fit_to(const DataUse& use) {
  options_.is_scored = use.is_scored;
  labels_ = use.samples.labels;
}

images::Preprocessing ImageData::preprocessing_for(const DataContext& context) const {
  if (context.images) {
    if (size_.empty() && mean_.empty() && std_.empty()) return *context.images;
    throw InputError(
        "the data's size, mean and std are for a model of no family; this one has its own, and "
        "model.image_size changes the first");
  }
  if (size_.empty()) {
    throw InputError("the model does not say how large its images are; set data.train.size");
  }
  images::Preprocessing preprocessing{.size = {size_.front(), size_.back()}};
  std::ranges::copy(mean_, preprocessing.mean.begin());
  std::ranges::copy(std_, preprocessing.std.begin());
  return preprocessing;
}

std::shared_ptr<Dataset> ImageData::build(const DataContext& context) const {
  if (labels_ != LabelKind::None && labels_ != LabelKind::Class) {
    throw InputError(R"(data of the type "images" has one class for each image, and the model )"
                     "needs other labels");
  }
  return std::make_shared<ImageDataset>(options_, preprocessing_for(context), context.labels);
}

FileMap files_for_inference(const Dataset& data) {
  if (const auto* const part = dynamic_cast<const SelectedSamples*>(&data)) {
    return files_for_inference(part->whole());
  }
  const auto* const photos = dynamic_cast<const ImageDataset*>(&data);
  if (photos == nullptr) return {};
  return {{images::kPreprocessorFile, json_text(photos->preprocessing().to_json())},
          {"classes.json", json_text(photos->class_names())}};
}

}  // namespace tactus::detail
