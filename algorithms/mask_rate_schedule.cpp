#include "tactus/algorithms/mask_rate_schedule.h"

#include <algorithm>
#include <cmath>

#include "tactus/core/errors.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"

namespace tactus {

void MaskRateScheduleOptions::declare(OptionSet& options) {
  options.add("initial_rate", initial_rate, "The share of tokens to predict at first.")
      .at_least(0.001)
      .at_most(1);
  options.add("final_rate", final_rate, "The share from `duration` on.").at_least(0.001).at_most(1);
  options.add("duration", duration, "How long the change takes.");
}

double MaskRateSchedule::rate_at(const Progress& progress) const {
  const double share = std::min(1.0, progress.fraction_of(options_.duration));
  // In steps, so that batches prepared ahead of a schedule in wall time are nearly always right.
  return std::round(1000 * std::lerp(options_.initial_rate, options_.final_rate, share)) / 1000;
}

void MaskRateSchedule::shape(const Progress& progress, BatchShape& shape) const {
  shape.mask_probability = rate_at(progress);
}

void MaskRateSchedule::apply(Event /*event*/, State& state, Control& control) {
  control.log("mask_rate", rate_at(state.progress()));
}

void MaskRateSchedule::check(const Model& model) const {
  if (dynamic_cast<const MasksTokens*>(&model) == nullptr) {
    throw InputError("the model masks no tokens (it is not a tactus::MasksTokens)");
  }
}

}  // namespace tactus
