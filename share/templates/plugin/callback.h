#pragma once

#include <cmath>
#include <cstdint>

#include "tactus/config/options.h"
#include "tactus/core/log.h"
#include "tactus/train/callback.h"
#include "tactus/train/saved_state.h"

/// Counts the steps whose loss jumps. Put your own idea in its place: tactus::Callback has a hook
/// for each event of a run.
class MyPluginCallback : public tactus::Callback {
 public:
  /// The keys of its table in a recipe. The initial values are the defaults.
  struct Options {
    double factor = 1.5;

    void declare(tactus::OptionSet& options) {
      options.add("factor", factor, "A spike is this many times the loss before it.").above(1);
    }
  };

  explicit MyPluginCallback(const Options& options) : options_(options) {}

  // With these two, a resumed run logs what an unbroken one would.
  void save_state(tactus::SavedState& saved) const override {
    saved.values["previous"] = previous_;
    saved.values["spikes"] = spikes_;
  }
  void load_state(const tactus::SavedState& saved) override {
    saved.values.at("previous").get_to(previous_);
    saved.values.at("spikes").get_to(spikes_);
  }

 private:
  // A hook reads the run through `state`, and acts on it through `control`.
  void batch_end(const tactus::State& state, tactus::Control& control) override {
    const double loss = state.loss();
    if (previous_ > 0 && loss > options_.factor * previous_) {
      ++spikes_;
      tactus::log::warning("the loss jumped from {:.4f} to {:.4f}", previous_, loss);
    }
    if (std::isfinite(loss)) previous_ = loss;
    control.log("loss_spikes", static_cast<double>(spikes_));
  }

  Options options_;
  double previous_ = 0;
  std::int64_t spikes_ = 0;
};
