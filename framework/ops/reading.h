#pragma once

#include <functional>

#include "tactus/core/maps.h"

namespace tactus::ops {

/// A number that may still be on its way from a GPU.
class Reading {
 public:
  Reading(double value = 0) : value_(value) {}
  /// Begins to copy a tensor of one element, without waiting for the work that makes it.
  explicit Reading(const at::Tensor& scalar);

  /// Waits for that work, but for none that was queued later.
  double value() const;

 private:
  double value_ = 0;
  std::function<double()> wait_;
};

}  // namespace tactus::ops
