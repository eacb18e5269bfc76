#include "tactus/algorithms/progressive_resizing.h"

#include <ATen/ATen.h>

#include <cmath>

#include "data/image_scale.h"
#include "tactus/core/errors.h"
#include "tactus/data/batch.h"

namespace tactus {

void ProgressiveResizingOptions::declare(OptionSet& options) {
  options.add("initial_scale", initial_scale, "The share of the height and width at first.")
      .above(0)
      .below(1);
  options.add("start", start, "When the images begin to grow.");
  options.add("end", end, "When they have their full size.");
  options.add("input", input, "The batch's tensor of images.");
  options.review({"start", "end"}, [this](Review& review) {
    if (start.unit() == end.unit() && end < start) review.fail("end", "it is before start");
  });
}

// In steps, or in a run of wall time no batch that was loaded ahead would have the right shape.
double ProgressiveResizing::scale_at(const Progress& progress) const {
  constexpr double kSteps = 64;
  const double grown = progress.share_between(options_.start, options_.end);
  return std::lerp(options_.initial_scale, 1.0, std::floor(grown * kSteps) / kSteps);
}

void ProgressiveResizing::shape(const Progress& progress, BatchShape& shape) const {
  shape.image_scale = scale_at(progress);
}

bool ProgressiveResizing::matches(Event event, const State& /*state*/) const {
  return event == Event::AFTER_DATALOADER;
}

void ProgressiveResizing::apply(Event /*event*/, State& state, Control& control) {
  const double scale = scale_at(state.progress());
  control.log("image_scale", scale);
  Batch& batch = state.batch();
  if (batch.samples() == 0) return;
  const at::Tensor images = batch.at(options_.input);
  if (images.dim() != 4) {
    throw InputError(c10::str("expected images [samples, channels, height, width] in \"",
                              options_.input, "\", got the shape ", images.sizes()));
  }
  if (scale == 1 || batch.per_sample.contains(detail::kImageScale)) return;
  batch.per_sample[options_.input] = at::_upsample_bilinear2d_aa(
      images,
      {detail::scaled_side(images.size(2), scale), detail::scaled_side(images.size(3), scale)},
      /*align_corners=*/false);
}

}  // namespace tactus
