#pragma once

#include "tactus/app/catalog.h"
#include "tactus/core/maps.h"
#include "tactus/data/image_dataset.h"

namespace tactus::detail {

/// The type "images". A family says how it wants them; for any other model the table does.
class ImageData final : public DataBlueprint {
 public:
  void declare(OptionSet& options) override;
  void fit_to(const DataUse& use) override;
  std::shared_ptr<Dataset> build(const DataContext& context) const override;

 private:
  images::Preprocessing preprocessing_for(const DataContext& context) const;

  ImageDatasetOptions options_;
  LabelKind labels_ = LabelKind::None;
  std::vector<std::int64_t> size_;
  std::vector<double> mean_;
  std::vector<double> std_;
};

/// What whoever runs a model of no family must know of the images that it was trained on: how they
/// were prepared, and their classes. There is nothing for other data.
FileMap files_for_inference(const Dataset& data);

}  // namespace tactus::detail
