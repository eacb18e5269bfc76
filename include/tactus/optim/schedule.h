#pragma once

#include "tactus/core/progress.h"

namespace tactus {

/// A learning-rate schedule. It has no state, so it needs no saving.
class Schedule {
 public:
  virtual ~Schedule() = default;

  /// What the learning rate is multiplied by in the step that starts at `progress.now`.
  virtual double factor(const Progress& progress) const = 0;
};

}  // namespace tactus
