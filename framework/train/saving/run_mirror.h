#pragma once

#include <functional>

namespace tactus::detail {

/// Keeps `run.remote` up to date with the run folder. This base class is for a run without one.
class RunMirror {
 public:
  virtual ~RunMirror() = default;

  /// Sends in the background from the time that `train` runs. If that returns true or is
  /// interrupted, all processes wait for the rest, and throw an Error if it cannot be sent.
  virtual void around(const std::function<bool()>& train) { train(); }
  /// One more try, for the last lines of the logs, and for what a run that failed has saved.
  virtual void close() noexcept {}
};

}  // namespace tactus::detail
