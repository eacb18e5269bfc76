#include "tactus/algorithms/batch_size_warmup.h"

#include <algorithm>
#include <cmath>

namespace tactus {

void BatchSizeWarmupOptions::declare(OptionSet& options) {
  options.add("duration", duration, "How long the batch takes to grow to its full size.");
  options.add("initial_share", initial_share, "The first batch, as a share of `train.batch_size`.")
      .above(0)
      .at_most(1);
}

void BatchSizeWarmup::shape(const Progress& progress, BatchShape& shape) const {
  const double grown = progress.fraction_of(options_.duration);
  if (grown >= 1) return;
  const double size =
      std::lerp(options_.initial_share, 1.0, grown) * static_cast<double>(shape.size.count);
  shape.size.count = std::max<std::int64_t>(1, std::llround(size));
}

}  // namespace tactus
