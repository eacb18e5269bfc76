#pragma once

#include <chrono>
#include <optional>

#include "tactus/config/options.h"
#include "tactus/train/callback.h"
#include "tactus/train/interval.h"

namespace tactus {

/// The options of SpeedMonitor.
struct SpeedMonitorOptions {
  Interval interval = "10ba";
  std::optional<double> peak_flops;

  void declare(OptionSet& options);
};

/// Logs the throughput since it last did, and the time spent waiting for data, under `speed/`.
class SpeedMonitor final : public Callback {
 public:
  using Options = SpeedMonitorOptions;

  explicit SpeedMonitor(const Options& options = {}) : options_(validated(options)) {}

 private:
  void after_load(const State& state, Control& control) override;
  void before_dataloader(const State& state, Control& control) override;
  void after_dataloader(const State& state, Control& control) override;
  void before_train_batch(const State& state, Control& control) override;
  void batch_end(const State& state, Control& control) override;

  /// What has happened since the last report.
  struct Window {
    Timestamp start;
    double flops = 0;
    std::chrono::duration<double> data_wait{0};
  };

  Options options_;
  Window window_;
  std::chrono::steady_clock::time_point asked_at_;
};

}  // namespace tactus
