#pragma once

#include <memory>

#include "tactus/data/dataset.h"

namespace tactus::detail {

struct DatasetSplit {
  std::shared_ptr<const Dataset> rest;
  std::shared_ptr<const Dataset> held_out;
};

enum class SplitBy : std::uint8_t {
  Sample,
  Row,          ///< the samples that were cut from one row stay together
  RowAndClass,  ///< and each class gives its share
};

/// Sets a share aside, chosen at random but the same for every seed. `held_out` is null if there
/// are too few.
DatasetSplit hold_out(const std::shared_ptr<const Dataset>& data, double share,
                      SplitBy unit = SplitBy::Row);

}  // namespace tactus::detail
