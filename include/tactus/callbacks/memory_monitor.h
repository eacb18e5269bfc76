#pragma once

#include "tactus/config/options.h"
#include "tactus/train/callback.h"
#include "tactus/train/interval.h"

namespace tactus {

/// The options of MemoryMonitor.
struct MemoryMonitorOptions {
  Interval interval = "10ba";

  void declare(OptionSet& options);
};

/// Logs the memory that the process holds, its peak, and what weights and optimizer take, under
/// `memory/`.
class MemoryMonitor final : public Callback {
 public:
  using Options = MemoryMonitorOptions;

  explicit MemoryMonitor(const Options& options = {}) : options_(validated(options)) {}

 private:
  void batch_end(const State& state, Control& control) override;

  Options options_;
};

}  // namespace tactus
