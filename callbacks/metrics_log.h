#pragma once

#include <cstdint>
#include <optional>

#include "tactus/core/files.h"
#include "tactus/train/logger.h"

namespace tactus {

/// Writes each record as a line of the run's metrics.jsonl. A run that resumes drops the lines
/// written after its checkpoint, so every step ends up there once.
class MetricsLog final : public Logger {
 public:
  MetricsLog() { set_name("metrics_log"); }

  void record(const Record& record, const State& state) override;
  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;
  void close() override { file_.reset(); }

 private:
  void fit_start(const State& state, Control& control) override;
  void after_load(const State& state, Control& control) override;
  void fit_end(const State& state, Control& control) override;
  void open(const State& state);

  std::optional<detail::File> file_;
  /// The latest step's line and those after it.
  std::int64_t lines_of_batch_ = 0;
};

}  // namespace tactus
