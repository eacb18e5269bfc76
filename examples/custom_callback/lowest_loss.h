#pragma once

#include <limits>

#include "tactus/config/options.h"
#include "tactus/train/callback.h"
#include "tactus/train/interval.h"

/// The keys of the callback's table in a recipe, with their defaults.
struct LowestLossOptions {
  tactus::Interval interval = "10ba";
  bool announce = true;

  void declare(tactus::OptionSet& options);
};

/// Remembers the lowest loss of any step, and reports it every so often.
class LowestLoss : public tactus::Callback {
 public:
  using Options = LowestLossOptions;

  explicit LowestLoss(Options options) : options_(std::move(options)) {}

  void save_state(tactus::SavedState& saved) const override;
  void load_state(const tactus::SavedState& saved) override;

 private:
  void batch_end(const tactus::State& state, tactus::Control& control) override;

  Options options_;
  double lowest_ = std::numeric_limits<double>::infinity();
};
