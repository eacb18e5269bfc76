#pragma once

#include <optional>
#include <string>
#include <utility>

#include "tactus/train/interval.h"
#include "tactus/train/logger.h"

namespace tactus {

/// Shows the rate, the mean loss since the last line and the time left: as a bar on a terminal, and
/// as a line at every interval elsewhere and in train.log. It also logs each evaluation.
class ProgressLog final : public Logger {
 public:
  explicit ProgressLog(Interval interval = "10s") : interval_(std::move(interval)) {
    set_name("progress_log");
  }

  void on_event(Event event, const State& state, Control& control) override;
  void record(const Record& record, const State& state) override;
  void close() override;

 private:
  std::string summary(const State& state) const;
  void draw_bar(const State& state);
  void count_loss(const State& state);

  Interval interval_;
  /// Where this process began, which the rate and the time left are measured from.
  Timestamp start_;
  double start_fraction_ = 0;
  /// The finite losses since the last line, up to `counted_batch_`.
  double loss_sum_ = 0;
  double loss_count_ = 0;
  std::int64_t counted_batch_ = 0;
  /// It outlasts a line, so that the bar is never without one.
  std::optional<double> mean_loss_;
  /// The latest that a step has logged. In reinforcement learning the loss says little.
  std::optional<double> reward_;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace tactus
