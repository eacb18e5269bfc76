#pragma once

#include "checkpoint/snapshot.h"
#include "train/step/stepper.h"

namespace tactus::detail {

struct CaptureOptions {
  bool weights_only = false;
  /// Each process keeps its parts of what is divided, as format 2 has them. Otherwise rank 0
  /// gathers them.
  bool in_shards = false;
};

/// Whether more than rank 0 must take part in a capture.
bool capture_needs_everyone(const StateData& data, bool weights_only);

/// A copy of the run as the files of a checkpoint, which docs/reference/checkpoint-format.md
/// describes. The other processes get only their own file of shards, if anything.
Snapshot capture(const RunContext& run, const Stepper& stepper, CaptureOptions options);

}  // namespace tactus::detail
