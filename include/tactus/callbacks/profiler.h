#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/interval.h"
#include "tactus/train/tracer.h"

namespace tactus {

/// The options of Profiler.
struct ProfilerOptions {
  Time start = "2ba";
  std::int64_t batches = 5;
  Interval interval = "0ba";

  void declare(OptionSet& options);
};

/// Records a few batches as a trace for Perfetto or chrome://tracing, in `traces/batch-N.json`:
/// each event, each component's part in it, and the work and the waiting between events.
class Profiler final : public detail::Tracer {
 public:
  using Options = ProfilerOptions;

  explicit Profiler(const Options& options = {}) : options_(validated(options)) {}

  void close() override { write(); }

 private:
  using Moment = std::chrono::steady_clock::time_point;

  struct Slice {
    std::string name;
    const char* category;
    Moment start;
    Moment end;
    std::int64_t batch;
  };

  void before_dataloader(const State& state, Control& control) override;
  void fit_end(const State& /*state*/, Control& /*control*/) override { write(); }
  void note(const detail::Span& span) override;

  bool is_due(const State& state) const;
  void write();

  Options options_;
  /// Empty unless it is recording.
  std::filesystem::path file_;
  std::int64_t batch_ = 0;
  std::int64_t batches_left_ = 0;
  std::optional<detail::Span> previous_event_;
  std::vector<Slice> slices_;
};

}  // namespace tactus
