#pragma once

#include <optional>
#include <string>

#include "tactus/callbacks/watched_metric.h"
#include "tactus/train/callback.h"

namespace tactus {

struct EarlyStopperOptions {
  std::string metric = "loss";
  std::optional<std::string> evaluator;
  BestMode mode = BestMode::Auto;
  Interval interval = "10ba";
  Time patience = "0.2dur";
  double min_delta = 0;

  void declare(OptionSet& options);
};

/// Ends training when a metric has not improved for a while.
class EarlyStopper final : public Callback {
 public:
  using Options = EarlyStopperOptions;

  explicit EarlyStopper(const Options& options = {})
      : options_(validated(options)), metric_(options) {}

  void on_event(Event event, const State& state, Control& control) override;
  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;

 private:
  Options options_;
  detail::WatchedMetric metric_;
  std::optional<double> best_;
  Timestamp best_at_;
};

}  // namespace tactus
