#pragma once

#include <functional>
#include <memory>

#include "train/engine/run_context.h"

namespace tactus::detail {

class Mirror;
class ProcessGroup;

/// Fills `run.dir` from any `run.remote` that is further on. Rank 0, which must hold the folder's
/// lock, does it while the others wait. With `check_only` it only sees whether it could.
void fetch_from_remote(const RunOptions& run, const Time& max_duration, ProcessGroup& group,
                       bool check_only = false);

/// Keeps `run.remote` up to date with the run folder, from rank 0.
class RunMirror {
 public:
  explicit RunMirror(RunContext& run);
  RunMirror(const RunMirror&) = delete;
  RunMirror& operator=(const RunMirror&) = delete;
  ~RunMirror();

  /// Sends in the background while `train` runs. When that returns or is interrupted, all
  /// processes wait for the rest, and throw an Error if it cannot be sent.
  void around(const std::function<void()>& train);
  /// One more try, for the last lines of the logs, and for what a run that failed has saved.
  void close() noexcept;

 private:
  void finish();

  RunContext& run_;
  std::unique_ptr<Mirror> mirror_;
};

}  // namespace tactus::detail
