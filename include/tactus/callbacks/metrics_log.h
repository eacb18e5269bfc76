#pragma once

#include "tactus/callbacks/line_logger.h"

namespace tactus {

/// Writes each record as a line of the run's metrics.jsonl.
class MetricsLog final : public detail::LineLogger {
 public:
  MetricsLog() : LineLogger("metrics.jsonl") { set_name("metrics_log"); }

 private:
  std::optional<std::string> line_for(const Record& record, const State& state) override;
  std::int64_t batch_in(const std::string& line) const override;
};

}  // namespace tactus
