#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "ops/interception/interception.h"

namespace tactus::ops {

/// While it lives, it learns of each batch norm on this thread that trains, and can have that
/// normalise by the statistics of all processes' samples.
class BatchStatistics {
 public:
  struct Options {
    /// Called before each such norm. It may throw.
    std::function<void()> on_use;
    /// Adds up a tensor over the processes, in place. Null for one process.
    std::function<void(const at::Tensor&)> sum;
    /// How much each of this process's samples counts.
    double weight = 1;
  };

  explicit BatchStatistics(Options options);
  /// Leaves batch norm to LibTorch again, within a pass.
  BatchStatistics() : BatchStatistics(Options{}) {}
  BatchStatistics(const BatchStatistics&) = delete;
  BatchStatistics& operator=(const BatchStatistics&) = delete;
  ~BatchStatistics();

 private:
  Interception interception_;
  Options options_;
  const Options* outer_;
};

/// A kernel that normalises by the statistics of a training batch asks this first. If it is false,
/// the batch has parts in other processes, and only at::batch_norm() takes those into account.
bool may_use_own_batch_statistics();

}  // namespace tactus::ops
