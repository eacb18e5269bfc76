#pragma once

#include <optional>
#include <string>

#include "tactus/callbacks/watched_metric.h"
#include "tactus/train/callback.h"

namespace tactus {

/// The options of ThresholdStopper.
struct ThresholdStopperOptions {
  std::string metric = "loss";
  std::optional<std::string> evaluator;
  BestMode mode = BestMode::Auto;
  Interval interval = "10ba";
  double threshold = 0;

  void declare(OptionSet& options);
};

/// Ends training when a metric is good enough.
class ThresholdStopper final : public Callback, public detail::MetricWatcher {
 public:
  using Options = ThresholdStopperOptions;

  explicit ThresholdStopper(const Options& options)
      : threshold_(validated(options).threshold), metric_(options) {}

  void on_event(Event event, const State& state, Control& control) override;
  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;

 private:
  std::optional<Watched> watched() const override { return metric_.watched(); }

  double threshold_;
  detail::WatchedMetric metric_;
};

}  // namespace tactus
