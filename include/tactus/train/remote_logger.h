#pragma once

#include "tactus/train/logger.h"

namespace tactus::detail {

/// A logger whose server may still lack records when the run ends.
class RemoteLogger : public Logger {
 public:
  /// Called by a fit() that finds the run already finished, and so emits no event.
  virtual void catch_up(const State& state) = 0;
};

}  // namespace tactus::detail
