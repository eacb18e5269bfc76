#include "tactus/data/image_dataset.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <format>
#include <set>

#include "core/checksum.h"
#include "core/strings.h"
#include "data/image_scale.h"
#include "datasets/images/image_store.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "tactus/data/batch.h"
#include "tactus/images/transforms.h"

namespace tactus {
namespace {

// Apart from the streams that models and algorithms take from a sample's key.
constexpr std::uint64_t kAugmentationStream = 0x1'0000;

const detail::ImageStore::Image& image_at(const detail::ImageStore& store, std::int64_t index) {
  if (index < 0 || index >= std::ssize(store.images())) {
    throw Error(std::format("there is no sample {}", index));
  }
  return store.images()[index];
}

// Numbers that name folders, or digits, are not places in the list of a head with other classes.
std::vector<std::string> classes_in(const detail::ImageStore& store, LabelNames labels) {
  labels.has_trained_head &=
      std::ranges::none_of(store.labels(), [](const detail::FoundLabel& label) {
        return detail::parse_integer(detail::label_key(label.name)).has_value();
      });
  return detail::class_names(store.labels(), labels, LabelKind::Class);
}

// The folder "00007" is of the class "7", unless a class has that very name.
std::vector<detail::FoundLabel> without_padding(std::vector<detail::FoundLabel> found,
                                                const std::vector<std::string>& classes) {
  const std::set<std::string_view> known(classes.begin(), classes.end());
  for (detail::FoundLabel& label : found) {
    const std::optional<std::int64_t> number = detail::parse_integer(label.name);
    if (number && !known.contains(label.name)) label.name = std::to_string(*number);
  }
  return found;
}

}  // namespace

void ImageDatasetOptions::declare(OptionSet& options) {
  options
      .add(
          "files", files,
          "Folders with a folder for each class, tar archives of such, Parquet files, or patterns.")
      .required()
      .check([this] { detail::check_files_exist(files); });
  options.add("split", split, "Which to read of folders or files such as `train` and `test`.")
      .by_default("the one for training, or in an evaluator for validation or else for testing");
  options.add("image", image, "Parquet's column of images.").by_default("as its metadata shows");
  options.add("label", label, "Parquet's column of classes.").by_default("as its metadata shows");
  options.add("max_pixels", max_pixels, "An image with more pixels is refused.")
      .at_least(1)
      .at_most(1e10);
  augmentation.declare(options);
  options.add("cache", cache, "The folder for the list of images, and for unpacked archives.")
      .by_default("`tokens` in `$TACTUS_CACHE` or `~/.cache/tactus`");
}

ImageDataset::ImageDataset(const Options& options, const images::Preprocessing& preprocessing,
                           const LabelNames& labels)
    : options_(validated(options)),
      preprocessing_(preprocessing),
      store_(std::make_shared<detail::ImageStore>(options_)),
      class_names_(classes_in(*store_, labels)) {
  const std::vector<std::int64_t> by_label = detail::classes_of(
      without_padding(store_->labels(), class_names_), class_names_, labels.matches_by_order);
  // By the contents alone, so that the data can be moved, or packed, in the middle of a run.
  detail::Checksum samples;
  for (const detail::ImageStore::Image& image : store_->images()) {
    samples.add(image.entry->checksum);
    if (!options_.has_labels) continue;
    classes_.push_back(by_label.at(image.label));
    samples.add(std::format(" {}\n", classes_.back()));
  }
  fingerprint_ = samples.hex();
}

std::int64_t ImageDataset::size() const { return std::ssize(store_->images()); }

std::string ImageDataset::name_of(std::int64_t index) const {
  return image_at(*store_, index).entry->name;
}

Batch ImageDataset::load_labels(std::span<const std::int64_t> indices) const {
  if (!options_.has_labels) return {};
  std::vector<std::int64_t> classes;
  for (const std::int64_t index : indices) classes.push_back(classes_.at(index));
  return {.per_sample = {{"labels", at::tensor(classes, at::kLong)}}};
}

Batch ImageDataset::load(std::span<const std::int64_t> indices) const {
  return load_for({.indices = indices});
}

Batch ImageDataset::load_for(const SampleRequest& request) const {
  const images::Size size = {detail::scaled_side(preprocessing_.size.height, request.image_scale),
                             detail::scaled_side(preprocessing_.size.width, request.image_scale)};
  const images::Preprocessing preprocessing =
      size == preprocessing_.size ? preprocessing_ : preprocessing_.with_size(size);
  const std::int64_t count = std::ssize(request.indices);
  if (request.is_training && std::ssize(request.keys) != count) {
    throw Error(std::format("expected a key for each of {} training samples", count));
  }
  const at::Tensor pixels =
      at::empty({count, size.height, size.width, 3}, at::kFloat).permute({0, 3, 1, 2});
  Batch batch = load_labels(request.indices);
  batch.per_sample["pixel_values"] = pixels;
  if (request.image_scale != 1) {
    batch.per_sample[detail::kImageScale] = at::full({count}, request.image_scale, at::kFloat);
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t index = request.indices[i];
    const auto& [pack, entry, label] = image_at(*store_, index);
    const at::Tensor whole =
        images::decode(pack->bytes_of(*entry), entry->name, options_.max_pixels);
    const at::Tensor image = request.is_training
                                 ? options_.augmentation.apply(whole, preprocessing,
                                                               request.keys[i][kAugmentationStream])
                                 : images::fit(whole, preprocessing);
    images::normalize_into(pixels[i], image, preprocessing);
    batch.origins.push_back({.file = {store_, &entry->name}, .row = index});
  }
  return batch;
}

}  // namespace tactus
