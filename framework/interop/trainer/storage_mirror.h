#pragma once

#include <functional>
#include <memory>

#include "train/engine/run_context.h"
#include "train/saving/run_mirror.h"

namespace tactus::detail {

class Mirror;
class ProcessGroup;

/// Fills `run.dir` from `run.remote`, if that is further on. Rank 0, which must hold the folder's
/// lock, does it while the others wait. With `check_only` it only sees whether it could.
void fetch_from_remote(const RunOptions& run, const Time& max_duration, ProcessGroup& group,
                       bool check_only = false);

/// Sends the run folder to a Storage, from rank 0.
class StorageMirror final : public RunMirror {
 public:
  explicit StorageMirror(RunContext& run);
  StorageMirror(const StorageMirror&) = delete;
  StorageMirror& operator=(const StorageMirror&) = delete;
  ~StorageMirror() override;

  void around(const std::function<bool()>& train) override;
  void close() noexcept override;

 private:
  void finish();

  RunContext& run_;
  std::unique_ptr<Mirror> mirror_;
  bool is_waiting_to_go_on_ = false;
};

}  // namespace tactus::detail
