#pragma once

#include <optional>
#include <string>
#include <utility>

#include "tactus/train/interval.h"
#include "tactus/train/logger.h"

namespace tactus {

/// Shows the rate, a smoothed loss and the time left: as a bar on a terminal, and as a line at
/// every interval elsewhere and in train.log. It also logs each evaluation.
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

  Interval interval_;
  /// Where this process began, which the rate and the time left are measured from.
  Timestamp start_;
  double start_fraction_ = 0;
  std::optional<double> smoothed_loss_;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace tactus
