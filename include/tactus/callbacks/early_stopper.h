#pragma once

#include <optional>
#include <string>

#include "tactus/callbacks/watched_metric.h"
#include "tactus/train/callback.h"
#include "tactus/train/saver.h"

namespace tactus {

/// The options of EarlyStopper.
struct EarlyStopperOptions {
  std::string metric = "loss";
  std::optional<std::string> evaluator;
  BestMode mode = BestMode::Auto;
  Interval interval = "10ba";
  Time patience = "0.2dur";
  double min_delta = 0;

  void declare(OptionSet& options);
};

/// Ends training when a metric has not improved for a while. The run's first saver keeps the best
/// model by that metric, unless a saver has a `best_metric`.
class EarlyStopper final : public Callback, public detail::Judge, public detail::MetricWatcher {
 public:
  using Options = EarlyStopperOptions;

  explicit EarlyStopper(const Options& options = {})
      : options_(validated(options)), metric_(options) {}

  void on_event(Event event, const State& state, Control& control) override;
  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;

 private:
  std::optional<Watched> watched() const override { return metric_.watched(); }
  Criterion criterion() const override;
  std::optional<double> reading_at(std::int64_t batch) const override;

  Options options_;
  detail::WatchedMetric metric_;
  std::optional<double> best_;
  Timestamp best_at_;
  std::optional<double> latest_;
  std::int64_t latest_batch_ = 0;
};

}  // namespace tactus
