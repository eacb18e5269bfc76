#pragma once

#include <memory>
#include <thread>

#include "distributed/job.h"

namespace tactus::detail {

/// Listens on a thread for the failure of another process. This one would normally notice by itself
/// at its next collective, and close its files. If it does not in time, as when it waits for a GPU
/// that waits for the other, the watch logs the failure and ends it with the status 1.
class FailureWatch {
 public:
  explicit FailureWatch(std::shared_ptr<Job> job);

 private:
  std::jthread thread_;
};

}  // namespace tactus::detail
