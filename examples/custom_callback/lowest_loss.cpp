#include "lowest_loss.h"

#include <cmath>

#include "tactus/core/log.h"
#include "tactus/train/saved_state.h"

void LowestLossOptions::declare(tactus::OptionSet& options) {
  options.add("interval", interval, "How often to report.");
  options.add("announce", announce, "Also report on the console.");
}

void LowestLoss::batch_end(const tactus::State& state, tactus::Control& control) {
  lowest_ = std::fmin(lowest_, state.loss());
  if (!options_.interval.includes_step(state, tactus::Event::BATCH_END)) return;
  control.log("lowest_loss", lowest_);
  if (options_.announce) tactus::log::info("The lowest loss so far is {:.4f}", lowest_);
}

// With these two, a resumed run reports what an unbroken one would.
void LowestLoss::save_state(tactus::SavedState& saved) const { saved.values["lowest"] = lowest_; }

void LowestLoss::load_state(const tactus::SavedState& saved) {
  lowest_ = saved.values.at("lowest");
}
