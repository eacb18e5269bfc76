#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "tactus/data/dataset.h"
#include "tactus/data/sample.h"
#include "tactus/images/augmentation.h"
#include "tactus/images/decoding.h"

namespace tactus {

namespace detail {
class ImageStore;
}

/// The options of ImageDataset.
struct ImageDatasetOptions {
  /// Folders, tar archives, Parquet files or single images, or patterns of them.
  std::vector<std::filesystem::path> files;
  /// Which of the folders or files "train", "test" and so on is read, if there are such.
  std::optional<std::string> split;
  /// Parquet's columns. By default they are the ones that its metadata shows.
  std::optional<std::string> image;
  std::optional<std::string> label;
  std::int64_t max_pixels = images::kDefaultMaxPixels;
  std::filesystem::path cache;
  images::Augmentation augmentation;
  /// No key of a recipe. Without labels, as for prediction, any images will do.
  bool has_labels = true;
  /// No key of a recipe. Without a `split`, it takes the one for validation and not for training.
  bool is_scored = false;

  void declare(OptionSet& options);
};

/// JPEG and PNG images with their classes. Batches have "pixel_values", float32 [samples, 3,
/// height, width] with the channels last in memory, and "labels". Only training samples are
/// augmented.
class ImageDataset final : public Dataset {
 public:
  using Options = ImageDatasetOptions;
  /// To evaluate, give the training data's class_names() as `labels.given`.
  ImageDataset(const Options& options, const images::Preprocessing& preprocessing,
               const LabelNames& labels = {});

  std::int64_t size() const override;
  Batch load(std::span<const std::int64_t> indices) const override;
  Batch load_for(const SampleRequest& request) const override;
  Batch load_labels(std::span<const std::int64_t> indices) const override;
  std::string describe_sample(std::int64_t index) const override { return name_of(index); }
  std::string fingerprint() const override { return fingerprint_; }
  std::vector<std::string> class_names() const override { return class_names_; }

  const images::Preprocessing& preprocessing() const { return preprocessing_; }
  /// Such as "pets/cat/1.jpg", "pets.tar(cat/1.jpg)" or "pets.parquet:7".
  std::string name_of(std::int64_t index) const;

 private:
  Options options_;
  images::Preprocessing preprocessing_;
  std::shared_ptr<const detail::ImageStore> store_;
  std::vector<std::string> class_names_;
  std::vector<std::int64_t> classes_;
  std::string fingerprint_;
};

}  // namespace tactus
