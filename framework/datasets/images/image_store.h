#pragma once

#include <deque>
#include <memory>

#include "datasets/images/image_pack.h"
#include "text/labels/labels.h"

namespace tactus::detail {

/// The images that a dataset's options name, each with its label. A folder and an archive of it
/// give them in the same order.
class ImageStore {
 public:
  struct Image {
    const ImagePack* pack;
    const ImageEntry* entry;
    /// Its place in labels().
    std::int64_t label = 0;
  };

  /// A damaged image is an InputError.
  explicit ImageStore(const ImageDatasetOptions& options);

  const std::vector<Image>& images() const { return images_; }
  const std::vector<FoundLabel>& labels() const { return labels_; }

 private:
  std::vector<Image> open(const std::filesystem::path& pattern, const ImageDatasetOptions& options);
  void label(std::vector<Image>& images);
  std::int64_t place_of(const std::string& label, const std::string& where);

  std::deque<ImagePack> packs_;
  std::vector<Image> images_;
  std::vector<FoundLabel> labels_;
  std::map<std::string, std::int64_t> places_;
};

}  // namespace tactus::detail
