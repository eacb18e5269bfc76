#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tactus/callbacks/watched_metric.h"
#include "tactus/train/callback.h"

namespace tactus {

/// Whether an improvement is measured as a share of the best value or as a difference.
enum class ThresholdMode : std::uint8_t { Relative, Absolute };

/// The options of ReduceOnPlateau.
struct ReduceOnPlateauOptions {
  std::string metric = "loss";
  std::optional<std::string> evaluator;
  BestMode mode = BestMode::Auto;
  Interval interval = "10ba";
  double factor = 0.1;
  std::int64_t patience = 10;
  double threshold = 1e-4;
  ThresholdMode threshold_mode = ThresholdMode::Relative;
  std::int64_t cooldown = 0;
  double min_lr = 0;

  void declare(OptionSet& options);
};

/// Scales the learning rate down when a metric has stopped improving, as PyTorch's
/// ReduceLROnPlateau does.
class ReduceOnPlateau final : public Callback, public detail::MetricWatcher {
 public:
  using Options = ReduceOnPlateauOptions;

  explicit ReduceOnPlateau(const Options& options = {})
      : options_(validated(options)), metric_(options) {}

  void on_event(Event event, const State& state, Control& control) override;
  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;

 private:
  struct History {
    std::optional<double> best;
    std::int64_t bad_readings = 0;
    std::int64_t cooldown_left = 0;
  };

  std::optional<Watched> watched() const override { return metric_.watched(); }
  bool is_improvement(double reading) const;
  void reduce(const State& state, Control& control) const;

  Options options_;
  detail::WatchedMetric metric_;
  History history_;
};

}  // namespace tactus
