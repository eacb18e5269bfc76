#include "tactus/callbacks/threshold_stopper.h"

#include <format>

#include "tactus/train/saved_state.h"

namespace tactus {

void ThresholdStopperOptions::declare(OptionSet& options) {
  detail::WatchedMetric::declare(*this, options);
  options.add("threshold", threshold, "Stop at the first reading that is as good as this.")
      .required();
}

void ThresholdStopper::on_event(Event event, const State& state, Control& control) {
  const std::optional<double> value = metric_.follow(event, state);
  if (value && metric_.gain(*value, threshold_) >= 0) {
    control.request_stop(std::format("the {} has reached {:.4f}", metric_.description(), *value));
  }
}

void ThresholdStopper::save_state(SavedState& saved) const { metric_.save(saved.values); }

void ThresholdStopper::load_state(const SavedState& saved) { metric_.load(saved.values); }

}  // namespace tactus
